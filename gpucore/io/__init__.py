"""Read tables and graphs from files."""

from gpucore.io.dimacs import read_dimacs

__all__ = ["read_dimacs"]
