"""Feed damaged files to the readers: `python -m tests.io.fuzz SECONDS`."""

import itertools
import random
import sys
import tempfile
import time
import warnings
from pathlib import Path

from gpucore.io import read, read_annotations

ROWS = "g1\t1.5\t2\t3\ng2\t4\tNA\t6\ng3\t7\t8\t9.25\n"
SEEDS = [
    ("a.gr", {}, "c roads\np sp 4 3\na 1 2 10\na 2 1 10\na 3 4 2.5\n"),
    ("a.gr", {}, "p tw 4 2\n1 2\n3 4\n"),
    ("a.net", {}, '*Network n\n*Vertices 3\n1 "A b"\n2 c\n*Arcs :1 "x"\n1 2 0.5\n2 3 c Red\n'),
    ("a.net", {}, "*Vertices 2\n*Matrix\n0 1\n1 0\n*Edgeslist\n1 2\n"),
    ("a.gct", {}, "#1.2\n3\t2\nName\tDescription\ts1\ts2\n" + ROWS),
    ("a.gct", {}, "#1.3\n3\t2\t1\t1\nid\tnote\ts1\ts2\ndose\tna\t1\t2\n" + ROWS),
    (
        "a_series_matrix.txt",
        {},
        '!Sample_title\t"a"\t"b"\t"c"\n!Sample_characteristics_ch1\t"sex: F"\t"sex: M"\t""\n'
        f'!series_matrix_table_begin\n"ID_REF"\t"s1"\t"s2"\t"s3"\n{ROWS}!series_matrix_table_end\n',
    ),
    (
        "a.tsv",
        {"variables": "rows"},
        f"# made by x\nGeneid\tLength\ts1\ts2\n{ROWS}Total\t1\t2\t3\n",
    ),
    ("a.tsv", {"variables": "rows"}, f"a\tb\tc\ngroup\tx\tx\ty\n{ROWS}\nSource: none.\n"),
    ("a.csv", {"variables": "columns"}, 'Title\n"id";"a";"b"\n"x";1,5;2\n"y";3;4,5\n"z";5;1\n'),
    ("a.csv", {"format": "edges"}, "Id,Source,Target,Weight\n0,a,b,0.5\n1,b,c,1\n2,c,a,2\n"),
    ("a.edgelist", {}, "# links\n1 2 {'weight': 0.5}\n2 3 {'weight': 1}\n"),
    ("a.sif", {}, "a pp b c\nd\nb pp c\n"),
    ("a.mtx", {}, "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 0.5\n3 2 1\n"),
    ("traits.csv", {}, "name,sex,weight\ng1,F,20.5\ng2,M,\ng3,F,24\n"),
]
PIECES = [
    *'\t\t\n\n\r ,;|""\'#%*!:{}-+.e0 19\0²٣\ufeff\x85\u2028',
    *("NA", "nan", "inf", "1e999", "-1", "9" * 12, "9" * 30, "9" * 5000, "True", "id", "Mean", ""),
]


def damaged(text, rng):
    for _ in range(rng.choice([1, 1, 2, 3, 6])):
        start, lines = rng.randrange(len(text) + 1), text.splitlines(keepends=True) or [""]
        stop, line, choice = start + rng.choice([0, 1, 1, 3, 9]), rng.choice(lines), rng.random()
        if choice < 0.7:
            text = text[:start] + rng.choice(PIECES) + text[stop:]
        else:
            text = rng.choice([text[:start], text.replace(line, ""), text.replace(line, 2 * line)])
    return text


def attempt(folder, name, options, text):
    """Return whether the file was read. Any error must be one line, in gpucore's own words."""
    path = Path(folder, name)
    path.write_bytes(text.encode())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", UserWarning)
            read_annotations(path, ["g1"]) if name == "traits.csv" else read(path, **options)
    except (ValueError, MemoryError) as error:
        cause, said = error.__cause__ or error, str(error)
        if not said.startswith(f"{path}: ") or "\n" in said or not str(cause).endswith((".", "?")):
            raise
        return False
    return True


def fuzz(seeds, folder):
    for seed in seeds:
        rng = random.Random(seed)
        name, options, text = rng.choice(SEEDS)
        text = damaged(text, rng)
        try:
            yield attempt(folder, name, options, text)
        except Exception as error:
            error.add_note(f"Seed {seed}: {name} {options} {text[:400]!r}")
            raise


if __name__ == "__main__":
    end = time.monotonic() + float(sys.argv[1])
    seeds = itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(time.time_ns()))
    with tempfile.TemporaryDirectory() as folder:
        outcomes = list(fuzz(seeds, folder))
    print(f"{sum(outcomes):,} of {len(outcomes):,} files were read, and the rest got clear errors.")
