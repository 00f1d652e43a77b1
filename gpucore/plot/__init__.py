"""Pictures of fitted models. They need the `plot` extra, and each returns its Axes."""

from gpucore.plot.dendrogram import multidendrogram
from gpucore.plot.embedding import embedding
from gpucore.plot.members import heatmap, profiles
from gpucore.plot.networks import cluster_map, tree
from gpucore.plot.parameters import sweep
from gpucore.plot.profile import scale_profile
from gpucore.plot.traits import eigengenes, trait_heatmap

__all__ = [
    "cluster_map",
    "eigengenes",
    "embedding",
    "heatmap",
    "multidendrogram",
    "profiles",
    "scale_profile",
    "sweep",
    "trait_heatmap",
    "tree",
]
