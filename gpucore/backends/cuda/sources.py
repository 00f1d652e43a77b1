"""Find the kernels' source, and read their parameters from it."""

import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# A fused multiply-add rounds once where the definition of a weight rounds twice.
OPTIONS = ("--fmad=false",)

_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)
_COMMENT = re.compile(r"//.*")
_STRUCT = re.compile(r"^struct (\w+) \{([^(){}]*)\};", re.MULTILINE)
_KERNEL = re.compile(r'extern "C" __global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)\(([^)]*)')
_DTYPES = {
    "bool": np.bool_,
    "double": np.float64,
    "float": np.float32,
    "Index": np.int64,
    "int": np.int32,
    "unsigned": np.uint32,
    "unsigned char": np.uint8,
    "unsigned long long": np.uint64,
}


class Declared(NamedTuple):
    """A kernel's parameter or a struct's member. For a pointer, `dtype` is what it points to."""

    name: str
    dtype: np.dtype[Any]
    is_pointer: bool
    members: tuple["Declared", ...]


def kernel_folder() -> Path:
    """Return the folder of CUDA files: inside an installed package, or beside it in a clone."""
    package = Path(__file__).parents[2]
    return package / "kernels" if (package / "kernels").is_dir() else package.parent / "kernels"


def kernel_names() -> list[str]:
    """Return the name of every kernel in every file."""
    return [name for path in sorted(kernel_folder().glob("*.cu")) for name in signatures(path.stem)]


@cache
def source(stem: str) -> str:
    """Return `stem`.cu with its headers joined in, since CuPy's cache ignores included files."""
    folder = kernel_folder()
    text = (folder / f"{stem}.cu").read_text("utf-8")
    return _INCLUDE.sub(lambda match: (folder / match[1]).read_text("utf-8"), text)


@cache
def signatures(stem: str) -> dict[str, tuple[Declared, ...]]:
    """Return the parameters of each kernel in `stem`.cu."""
    text = _COMMENT.sub("", source(stem))
    structs = {name: body.split(";")[:-1] for name, body in _STRUCT.findall(text)}

    def parse(declaration: str) -> Declared:
        *words, name = declaration.replace("*", " ").split()
        kind = " ".join(words).removeprefix("const ")
        if kind in _DTYPES:
            return Declared(name, np.dtype(_DTYPES[kind]), "*" in declaration, ())
        members = tuple(map(parse, structs[kind]))
        layout = [(each.name, np.uint64 if each.is_pointer else each.dtype) for each in members]
        return Declared(name, np.dtype(layout, align=True), False, members)

    return {name: tuple(map(parse, listed.split(","))) for name, listed in _KERNEL.findall(text)}
