"""Agglomerative clustering that merges tied clusters in one step."""

from gpucore.dendrogram.estimator import Multidendrogram

__all__ = ["Multidendrogram"]
