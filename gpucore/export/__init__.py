"""Write a fitted model's tables, gene sets, tree and report to a folder."""

from gpucore.export.results import write_results, write_study

__all__ = ["write_results", "write_study"]
