"""What every reader shares: opening a file, limiting its size, and naming it in errors."""

import bz2
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from gpucore.exceptions import ParameterError
from gpucore.runtime.memory import require_memory
from gpucore.runtime.messages import Message, Parameter

PathLike = str | os.PathLike[str]

MAX_BYTES, MAX_LINE = 20_000_000_000, 100_000_000
UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
SET_ENCODING = Message(
    "Save it as UTF-8, or give its encoding, such as ",
    Parameter("encoding", "cp1252"),
    " or ",
    Parameter("encoding", "utf-16"),
    ".",
)
_BLOCK = 1 << 20
_FAIR_SAMPLE = 1 << 25

# What files that are no delimited text start with.
_SIGNATURES = {
    rb"\x1f\x8b": "compressed with gzip. Add .gz to its name, or unpack it",
    rb"BZh\d1AY": "compressed with bzip2. Its name must end in .bz2",
    rb"\xfd7zXZ": "compressed with xz. Its name must end in .xz",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar[ \0]": "an archive. Unpack it first",
    rb"PK\x03\x04": "a zip archive or a workbook. Unpack it, or end a workbook's name in .xlsx",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as .xlsx, with no password",
    rb"\x89HDF": "an HDF5 file. Of those, unpacked .h5ad and 10x .h5 files are read",
    rb"PAR1\x15": "a Parquet file. Its name must end in .parquet",
    rb"X\n\0\0|RD[XA]\d\n": "R data. In R, save the table with write.csv",
    rb"\x93NUMPY|\x80[\2-\5]|ARROW1|%PDF-|\x89PNG|MATLAB \d": "a binary file, and no table of text",
    rb"\^(DATABASE|DATASET|SERIES|PLATFORM|SAMPLE) =": "a GEO SOFT file. Use the series matrix",
    rb"(?i:\s*<(\?xml|!doctype|html|graphml|gexf))": "a web page or XML. Export it as CSV",
    rb'\s*(\[\s*)?\{\s*"': "JSON, such as BIOM or Cytoscape writes. Export it as TSV",
    rb"(Creator [^\n]*\n|Version [^\n]*\n)*graph\s*\[": "a GML network. Export its edges as CSV",
    rb"!gaf-version": "a GAF file. Keep its genes and terms, which are columns 3 and 5",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file itself with git lfs pull",
}


@contextmanager
def reading(path: PathLike) -> Iterator[Path]:
    """Yield the path, and turn faults in the file's content into an error that names it."""
    path = Path(path).expanduser()
    path.stat()  # a missing file is reported before anything that is wrong with the options
    try:
        yield path
    except UnicodeError as error:
        raise ParameterError(
            f"{path}: this is not text in the expected encoding ({error}). ", SET_ENCODING
        ) from error
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        if getattr(error, "errno", None):
            raise
        raise ParameterError(f"{path}: the file is damaged or cut short ({error}).") from error
    except ValueError as error:
        raise ParameterError(f"{path}: ", error) from error
    except MemoryError as error:
        cause = error if error.args else "there is not enough memory to read it."
        raise MemoryError(Message(f"{path}: ", cause)) from error


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Turn whatever a library raises about a damaged file into one line."""
    try:
        yield
    except (ParameterError, MemoryError, ImportError, PermissionError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise ParameterError(f"this is not {kind} ({cause}).") from error


def plain_name(path: Path) -> Path:
    """Return the file's name in lower case, without the suffix of its compression."""
    name = Path(path.name.lower())
    return Path(name.stem) if name.suffix in UNPACKERS else name


def open_binary(path: Path) -> Any:
    """Open a file, unpacking it if its suffix says so."""
    return UNPACKERS.get(path.suffix.lower(), open)(path, "rb")


@contextmanager
def open_text(path: Path, encoding: str | None = None, errors: str = "strict") -> Iterator[IO[str]]:
    """Open a text file with any line ending, or say what else it is."""
    with open_binary(path) as packed:
        start = packed.peek(512)
        for signature, kind in _SIGNATURES.items():
            if re.match(signature, start, re.DOTALL):
                raise ParameterError(f"this is {kind}.")
        with io.TextIOWrapper(packed, encoding or "utf-8-sig", errors) as stream:
            yield stream


def read_text(path: Path, encoding: str | None) -> bytearray:
    """Return the whole text as UTF-8, with \\n for line ends.

    Unless an encoding is given, a wrong byte becomes U+FFFD, which matters only where it is used.
    """
    text, size = bytearray(), path.stat().st_size
    check_size(size, "text", 2)
    with open_text(path, encoding, "strict" if encoding else "replace") as stream:
        while block := stream.read(_BLOCK):
            text += (block if text else block.removeprefix("\ufeff")).encode()
            if "\0" in block:
                line = text.count(b"\n", 0, text.index(0)) + 1
                raise ParameterError(f"line {line} holds a NUL, as text does not. ", SET_ENCODING)
            if len(text) > _FAIR_SAMPLE:  # the rest will unpack as the start did
                share = os.lseek(stream.fileno(), 0, os.SEEK_CUR) / size if size else 1
                check_size(len(text) / share, "text", 2, len(text))
    return text


def check_decoded(names: Iterable[str], encoding: str | None) -> None:
    """Refuse a name in which `read_text` met a byte that is not UTF-8."""
    for name in names if encoding is None else ():
        if "\ufffd" in name:
            raise ParameterError(
                f"{name[:60]!r} is not text in the expected encoding. ", SET_ENCODING
            )


def check_size(n_bytes: float, kind: str, factor: float, n_held: int = 0) -> None:
    """Refuse content that is past the limit, or for `factor` times which there is no memory."""
    what = f"{n_bytes / 1e9:,.1f} GB of {kind}"
    if n_bytes > MAX_BYTES:
        raise ParameterError(f"it holds about {what}; the limit is {MAX_BYTES / 1e9:g} GB.")
    require_memory(factor * n_bytes - n_held, f"Reading about {what}")
