"""Reword the library's errors and warnings for the command line."""

import re
from collections.abc import Iterable

from gpucore.plot.names import printable

_OPTIONS = {
    "min_cluster_size": "--tau",
    "min_coherence": "--xi",
    "min_overlap": "--min-overlap",
    "max_length": "--max-length",
    "n_clusters": "--clusters",
    "n_jobs": "--threads",
    "scale_range": "--scale-range",
}
# Parameters that are ordinary words too, and count as parameters only in the places below.
_WORDS = "backend|decimal|format|layer|scale|separator|sheet|similarity|threshold|variables"
_REWORDINGS = (
    (r"Set variables to 'rows' or 'columns'", "Give --variables rows or --variables columns"),
    (r"format to 'edges'", "--format edges"),
    (r"Set header to True or False", "Give --header or --no-header"),
    (r"Set header to True(.*?), or to False", r"Give --header\1, or --no-header"),
    (
        r"Set row_names to True(.*?), to the heading of the column(.*?), or to False",
        r"Give --row-names\1, --names-from with the column\2, or --no-row-names",
    ),
    (r"list (the column|the others) in ignore", r"leave \1 out with --ignore"),
    (r"give its encoding", "give its --encoding"),
    (r"Check the separator and the format", "Check --separator and --format"),
    (r"n_clusters or scale\b", "--clusters or --scale"),
    (r"scale_range or scale\b", "--scale-range or --scale"),
    (r" or None, got", ", got"),
    (r"one of \[None\]", "left out"),
    (r"one of \[None, ", "one of ["),
    (r"n_samples=(\d+)", r"the \1 items"),
    (r"summary\(\)", "clusters.tsv"),
    (r"profile_ ", "profile.tsv "),
    (r"labels_ ", "the result "),
    (r"or CoreClustering", "or gpucore cluster"),
    (r", and pass -D for distances D", ""),
    (r"For distances D, pass -D", "Negate distances, or give dendrogram --similarity distances"),
    (r"Pass \(S \+ S\.T\) / 2 to use the mean of both", "Save the mean of both in the file"),
    (r"Replace it by NaN", "Empty the cell"),
    (r"\bis NaN\.", "is missing. Fill the gaps, or use gpucore cluster, which takes them."),
    (r"gpucore\.doctor\(\)", "gpucore doctor"),
    (r"\bX (has|looks)\b", r"the table \1"),
    (r"Rescale X", "Rescale the values"),
    (rf"\b({_WORDS})=[\"']?([\w.+-]*\w)[\"']?", r"--\1 \2"),
    (rf"\b([Ss]et) ({_WORDS}) to\b", r"\1 --\2 to"),
    (rf"(?:^|(?<=: ))({_WORDS}) must\b", r"--\1 must"),
    *((rf"\b{name}=\"?([\w.+-]*\w)\"?", rf"{option} \1") for name, option in _OPTIONS.items()),
    *((rf"\b{name}\b", option) for name, option in _OPTIONS.items()),
)
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""


def reword(message: object, paths: Iterable[object] = ()) -> str:
    """Return one paragraph that names options, not parameters. Quoted names and `paths` stay."""
    if isinstance(message, OSError) and message.filename and message.strerror:
        return printable(f"{message.filename}: {message.strerror}.")
    kept = [_QUOTED, *(rf"{re.escape(str(path))}(?=[:/\\])" for path in paths)]
    rules = [*((pattern, r"\g<0>") for pattern in kept), *_REWORDINGS]
    scanner = re.compile("|".join(f"(?P<rule{i}>{rule[0]})" for i, rule in enumerate(rules)))

    def replace(match: re.Match[str]) -> str:
        pattern, replacement = rules[int(str(match.lastgroup).removeprefix("rule"))]
        return re.sub(pattern, replacement, match[0], count=1)

    return printable(scanner.sub(replace, re.sub(r"\s*\n\s*", " ", str(message).strip())))
