"""Tell the samples of a table from the other columns of numbers, by their headings."""

import re
from collections import Counter
from itertools import compress, groupby

import numpy as np

from gpucore.exceptions import ParameterError
from gpucore.io import layouts
from gpucore.io.names import Mask
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.messages import Parameter, Wording


def statistics(keys: list[str], candidates: Mask) -> Mask:
    """Mark the means, deviations and tests that stand beside the samples."""
    found = np.array([bool(layouts.STATISTICS.search(key)) for key in keys], np.bool_)
    if (candidates & ~found).sum() < min(3, (candidates & found).sum()):  # a table of group means
        found = np.array([bool(layouts.STATISTICS.fullmatch(key)) for key in keys], np.bool_)
    subjects = {_without(layouts.STATISTICS, keys[index]) for index in np.flatnonzero(found)}
    for step, indices in ((1, range(1, len(keys))), (-1, range(len(keys) - 2, -1, -1))):
        for index in indices if subjects else ():
            key = keys[index]
            if found[index - step] and (step > 0 or len(key) > 1) and layouts.DOUBTFUL.search(key):
                found[index] |= bool(layouts.DOUBTFUL.fullmatch(key)) or (
                    _without(layouts.DOUBTFUL, key) in subjects
                )
    return found


def annotations(keys: list[str], candidates: Mask) -> Mask:
    """Mark the columns that describe the variables, and a few strangers that lie among those."""
    found = np.array([bool(layouts.ANNOTATIONS.fullmatch(key)) for key in keys], np.bool_)
    rest = np.flatnonzero(candidates & ~found)
    runs = [list(run) for _, run in groupby(rest, np.cumsum(found).__getitem__)]
    longest = max(runs, key=len, default=[])
    strangers = [index for run in runs if run is not longest for index in run]
    if 2 * len(strangers) <= len(longest):
        found[[index for index in strangers if not re.search(r"\d", keys[index])]] = True
    return found


def check_one_kind(keys: list[str], headings: list[str], is_kept: Mask, values: Floats) -> None:
    """Refuse samples that mix kinds of measurement, such as counts and TPM."""
    has_annotations = any(map(layouts.ANNOTATIONS.fullmatch, compress(keys, ~is_kept)))
    keys, headings = list(compress(keys, is_kept)), list(compress(headings, is_kept))
    if is_measured := any(map(layouts.MEASURES.search, keys)):
        subjects: dict[str, int] = {}
        for index, key in enumerate(keys):
            other = subjects.setdefault(_without(layouts.MEASURES, key), index)
            if keys[other] != key:
                raise _mixed(headings, other, index, "are two kinds of value for one sample")
    has_unit = [bool(layouts.UNITS.search(key)) for key in keys] if is_measured else []
    if has_annotations and 3 <= sum(has_unit) < len(keys):
        raise _mixed(headings, has_unit.index(True), has_unit.index(False), "are not of one kind")
    plain = [index for index, key in enumerate(keys) if not re.search(r"\d", key)]
    if 0 < 4 * len(plain) < len(keys):
        head = np.nan_to_num(values[:, :1000])
        sizes, is_whole = np.abs(head).mean(axis=1), (head == head.round()).all(axis=1)
        usual = np.delete(np.arange(len(keys)), plain)
        for index in plain:
            if sizes[index] > 20 * sizes[usual].max() or is_whole[usual].all() > is_whole[index]:
                raise _mixed(headings, usual[0], index, "are unlike in heading and in values")


def _without(words: re.Pattern[str], key: str) -> str:
    return " ".join(words.sub("", key).split())


def _mixed(headings: list[str], one: int, other: int, fault: str) -> ParameterError:
    affixes = Counter(
        affix
        for heading in headings
        for cut in re.finditer(r"[\W_]+", heading)
        for affix in (heading[: cut.end()] + "*", "*" + heading[cut.start() :])
        if layouts.MEASURES.search(layouts.key(affix))
    )
    pattern = max(affixes, key=lambda affix: (affixes[affix], len(affix)), default="")
    example = [", such as ", Parameter("samples", Wording(f'"{pattern}"', f'"{pattern}"'))]
    return ParameterError(
        f"columns {headings[one]!r} and {headings[other]!r} {fault}. Select the samples with ",
        Parameter("samples"),
        *(example if affixes[pattern] > 1 else []),
        ", or leave a column out with ",
        Parameter("ignore"),
        ".",
    )
