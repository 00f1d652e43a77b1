"""Read tables and graphs from files."""

from gpucore.io.annotations import read_annotations
from gpucore.io.dimacs import read_dimacs
from gpucore.io.formats import FORMATS, read, read_table
from gpucore.io.gene_sets import read_gene_sets, read_gmt
from gpucore.io.pajek import read_pajek
from gpucore.io.types import Contents

__all__ = [
    "FORMATS",
    "Contents",
    "read",
    "read_annotations",
    "read_dimacs",
    "read_gene_sets",
    "read_gmt",
    "read_pajek",
    "read_table",
]
