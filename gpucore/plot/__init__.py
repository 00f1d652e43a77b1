"""Pictures of fitted models. They need the `plot` extra, and each returns its Axes."""

from gpucore.plot.dendrogram import multidendrogram

__all__ = ["multidendrogram"]
