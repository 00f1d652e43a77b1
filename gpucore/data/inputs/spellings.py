"""The one rule by which names in two tables are matched, for samples and genes alike.

Names are compared as written first, and those left over on both sides under ever looser spellings.
A name that two others would fit matches neither.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpucore.runtime.dtypes import Offsets

Pairs = dict[str, str]
Spelling = Callable[[list[str], list[str]], Pairs]

# AC012345.1 and AC012345.2 are two genes, named after one clone, and not two versions.
_VERSIONED = re.compile(r"(?![A-Z]{1,2}\d+\.)(\S*\d{5})\.\d+(_PAR_Y)?")
# Hyphens, and underscores outside of "ID_SYMBOL", belong to a name, as in HLA-A and 1007_s_at.
_BETWEEN_GENES = re.compile(r"[|;/()\s]+|,(?!\d)|(?<=\d{7})[_:](?=[A-Z])")
_REPEAT = re.compile(r"(.+)([.-])\d{1,3}")
_WORD = re.compile(r"\d+|[^\W\d_]+")
_ID_HEADING = re.compile(r"(?i:.*(sample|name|barcode|patient|subject|\bid|_id).*)|.*[a-z]I[Dd]")


class Match(NamedTuple):
    """For each wanted name its first place among those given, or -1; and the spellings used."""

    positions: Offsets
    description: str


def _as_written(wanted: list[str], given: list[str]) -> Pairs:
    known = set(given)
    return {name: name for name in wanted if name in known}


def _without_versions(wanted: list[str], given: list[str]) -> Pairs:
    stems = {_unversioned(name): name for name in reversed(given)}
    return {name: stems[stem] for name in wanted if (stem := _unversioned(name)) in stems}


def _without_punctuation(wanted: list[str], given: list[str]) -> Pairs:
    theirs = _by_bare_name(given)
    return {name: theirs[bare] for bare, name in _by_bare_name(wanted).items() if bare in theirs}


def _by_listed_gene(wanted: list[str], given: list[str]) -> Pairs:
    """Match 'ENSG00000141510|TP53', or a symbol with its synonyms, by the first part that fits."""
    lists = {name: parts for name in wanted if len(parts := listed_genes(name)) > 1}
    found: Pairs = {}
    for pairs in _stages(list(chain(*lists.values())), given, GENES[:-1]):
        found |= pairs
    fits = {name: [found[part] for part in parts if part in found] for name, parts in lists.items()}
    return {name: genes[0] for name, genes in fits.items() if genes}


def _by_part(wanted: list[str], given: list[str]) -> Pairs:
    """Match a sample to its file's name, or a patient's samples to the patient."""
    pairs, inverse = _containing(wanted, given), _containing(given, wanted)
    n_claims = Counter(inverse.values())
    pairs |= {short: long for long, short in inverse.items() if n_claims[short] == 1}
    # A way of naming holds for most samples. A few matches are accidents.
    return pairs if 2 * len(pairs) > min(len(wanted), len(given)) else {}


_DESCRIPTIONS: dict[Spelling, str] = {
    _as_written: "",
    _without_versions: "ignoring versions",
    _without_punctuation: "ignoring case and punctuation",
    _by_listed_gene: "by one of the names that they list",
    _by_part: "by a part of the name",
}
SAMPLES = (_as_written, _without_punctuation, _by_part)
GENES = (_as_written, _without_versions, _without_punctuation, _by_listed_gene)
ANY_NAMES = (*GENES, _by_part)


def match_names(wanted: Any, given: Any, spellings: Sequence[Spelling] = SAMPLES) -> Match:
    """Find each wanted name among those given. Several may share one, as probes share a gene."""
    ours, theirs = as_text(wanted), as_text(given)
    pairs: Pairs = {}
    remarks = []
    for spelling, found in zip(spellings, _stages(ours, theirs, spellings), strict=True):
        pairs |= found
        if found and spelling is not _as_written:
            name, other = next(iter(found.items()))
            remarks.append(f"{len(found):,} {_DESCRIPTIONS[spelling]}, as {name!r} to {other!r}")
    return Match(_positions(ours, theirs, pairs), "; ".join(remarks))


def naming_columns(
    wanted: Any, headings: Sequence[Any], columns: Sequence[Any], spellings: Sequence[Spelling]
) -> list[int]:
    """Find the column of a table that holds the wanted names.

    Return none if no column holds any, and two if both fit but put the names in different rows.
    """
    ours, cells = as_text(wanted), list(map(as_text, columns))
    trust = [_trust(str(heading), column) for heading, column in zip(headings, cells, strict=True)]
    searches = [
        _stages(ours, column, spellings_for(str(heading), column, spellings))
        for heading, column in zip(headings, cells, strict=True)
    ]
    pairs: list[Pairs] = [{} for _ in cells]
    for _ in spellings:
        for found, search in zip(pairs, searches, strict=True):
            found.update(next(search, {}))
        counts = [len(set(found.values())) for found in pairs]
        sure = [count for count, level in zip(counts, trust, strict=True) if level]
        if 2 * max(sure, default=0) > min(len(ours), len(cells[0])):
            break
    # A column of names may lack a few samples and still be the right one, beside row numbers.
    rivals = [c for c, count in enumerate(counts) if count and count >= 0.75 * max(counts)]
    rivals.sort(key=lambda c: (-trust[c], -counts[c]))
    for rival in rivals[1:]:
        best = rivals[0]
        one, other = (_positions(ours, cells[c], pairs[c]) for c in (best, rival))
        is_apart = (one != other) & (one >= 0) & (other >= 0)
        # Two columns of gene symbols differ in a few rows. Swapped samples are more than that.
        if is_apart.mean() > 0.01 and (trust[rival] == trust[best] or counts_rows(cells[best])):
            return [best, rival]
    return rivals[:1]


def spellings_for(heading: str, cells: list[str], spellings: Sequence[Spelling]) -> list[Spelling]:
    """Ages and row numbers are a part of names like m1 and m2 by accident, so must match whole."""
    holds_names = _trust(heading, cells) > 0
    return [spelling for spelling in spellings if holds_names or spelling is not _by_part]


def as_text(names: Iterable[Any]) -> list[str]:
    """Spell 7, 7.0 and "7" alike, since one reader may have taken names for numbers."""
    names = names.tolist() if isinstance(names, pd.Index | pd.Series) else names
    return [name if type(name) is str else _as_text(name) for name in names]


def listed_genes(text: str) -> list[str]:
    """Split a list of names for one gene, such as 'TP53 P53', 'A /// B' or 'MSTRG.1|TP53'."""
    if text.isalnum():
        return [text]
    return [part for part in _BETWEEN_GENES.split(text) if part]


def without_repeats(names: list[str], known: Iterable[str]) -> list[str]:
    """Undo the renaming of a repeated A to A.1, except for names that are `known` so.

    scanpy writes A-1, but so are many genes named, such as Ighv1-62-1. Their A must be known too.
    """
    stems, real = set(names), set(known)
    originals = {}
    for match in filter(None, map(_REPEAT.fullmatch, stems - real)):
        stem, mark = match.groups()
        if stem in stems and (mark == "." or stem in real):
            originals[match[0]] = stem
    return [originals.get(name, name) for name in names]


def counts_rows(names: Sequence[str]) -> bool:
    """Tell whether the names are 1, 2, 3 and so on, or the same from 0."""
    start = 0 if names and names[0] == "0" else 1
    return all(name == str(number) for number, name in enumerate(names, start))


def _as_text(name: Any) -> str:
    if name is None or name is pd.NA or name != name:
        return ""
    return str(name).removesuffix(".0") if isinstance(name, float | np.floating) else str(name)


def _stages(wanted: list[str], given: list[str], spellings: Sequence[Spelling]) -> Iterator[Pairs]:
    """Yield what each spelling matches among the names that stricter ones left over."""
    wanted, given = (list(filter(None, dict.fromkeys(names))) for names in (wanted, given))
    for spelling in spellings:
        yield (pairs := spelling(wanted, given) if wanted and given else {})
        taken = set(pairs.values())
        wanted = [name for name in wanted if name not in pairs]
        given = [name for name in given if name not in taken]


def _positions(wanted: list[str], given: list[str], pairs: Pairs) -> Offsets:
    first = dict(zip(reversed(given), reversed(range(len(given))), strict=True))
    return np.array([first[pairs[name]] if name in pairs else -1 for name in wanted], np.int64)


def _trust(heading: str, cells: list[str]) -> int:
    """Rate a column as one of names: 2 if it is headed so, 1 for other text, 0 for numbers."""
    is_text = not all(cell.replace(".", "").isdecimal() for cell in cells if cell)
    if counts_rows(cells):  # even under the heading "id", these may only count the rows
        return int("sample" in heading.lower())
    if _ID_HEADING.fullmatch(heading) or (is_text and not heading):
        return 2
    return int(is_text)


def _unversioned(name: str) -> str:
    match = _VERSIONED.fullmatch(name) if "." in name else None
    return match[1] if match else name


def _bare(names: Iterable[str]) -> list[str]:
    """Drop what R, spreadsheets and typists change: 'X01.a', '1-A' and '1 a' all give '1a'."""
    text = "\n".join(name.replace("\n", " ") for name in names)  # one pass is much faster
    text = unicodedata.normalize("NFKC", text).casefold().replace("_", "-")
    text = re.sub(r"(?<=\d)[^\w\n]+(?=\d)", "_", text)  # so that 1-11 is not 11-1
    text = re.sub(r"(?m)[^\w\n]+|^x(?=[^a-z\n])", "", text)
    return re.sub(r"(?<![\d_])0+(?=\d)", "", text).split("\n")


def _by_bare_name(names: list[str]) -> Pairs:
    """Index names by their bare form, leaving out those that share one, such as CD4+ and CD4-."""
    forms = _bare(names)
    counts = Counter(forms)
    return {form: name for form, name in zip(forms, names, strict=False) if counts[form] == 1}


def _containing(long_names: list[str], short_names: list[str]) -> Pairs:
    """Pair each long name with the one short name that is a run of its words and numbers."""
    shorts = _by_bare_name(short_names)
    most_words = max(len(_WORD.findall(name)) for name in short_names)
    held = {}
    for name in long_names:
        words = _WORD.findall(name)
        spans = [
            (start, stop)
            for start in range(len(words))
            for stop in range(start + 1, min(start + most_words, len(words)) + 1)
            if stop - start < len(words)
        ]
        runs = _bare(" ".join(words[start:stop]) for start, stop in spans)
        found = {span: shorts[run] for span, run in zip(spans, runs, strict=False) if run in shorts}
        held[name] = {found[span] for span in found if not _is_inside(span, found)}
    in_all = set.intersection(*held.values())  # such as a number in a shared path
    held = {name: (found - in_all) or found for name, found in held.items()}
    pairs = {name: found.pop() for name, found in held.items() if len(found) == 1}
    # The 1 that ctrl_1 and treated_1 share is a replicate's number, and no patient's.
    n_claims = Counter(pairs.values())
    return {
        name: short
        for name, short in pairs.items()
        if n_claims[short] == 1 or not (short.isdecimal() and len(short) < 3)
    }


def _is_inside(span: tuple[int, int], others: Iterable[tuple[int, int]]) -> bool:
    return any(other != span and other[0] <= span[0] and span[1] <= other[1] for other in others)
