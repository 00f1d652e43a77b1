"""Pictures of fitted models. They need the `plot` extra, and each returns its Axes."""

from gpucore.plot.cohorts import preservation
from gpucore.plot.dendrogram import multidendrogram
from gpucore.plot.embedding import embedding
from gpucore.plot.families import eigengene_correlations, module_tree
from gpucore.plot.hubs import gene_significance
from gpucore.plot.members import heatmap, profiles
from gpucore.plot.networks import cluster_map, tree
from gpucore.plot.overview import sample_overview
from gpucore.plot.parameters import sweep
from gpucore.plot.profile import scale_profile
from gpucore.plot.traits import eigengenes, trait_heatmap

__all__ = [
    "cluster_map",
    "eigengene_correlations",
    "eigengenes",
    "embedding",
    "gene_significance",
    "heatmap",
    "module_tree",
    "multidendrogram",
    "preservation",
    "profiles",
    "sample_overview",
    "scale_profile",
    "sweep",
    "trait_heatmap",
    "tree",
]
