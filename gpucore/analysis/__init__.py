"""Choose the parameters of CORE-clustering, and understand its result."""

from gpucore.analysis.bootstrap import bootstrap_support
from gpucore.analysis.enrichment import gene_set_enrichment
from gpucore.analysis.genes import gene_significance
from gpucore.analysis.grid import SweepResult, sweep
from gpucore.analysis.hubs import hub_genes
from gpucore.analysis.membership import extend_clusters, module_membership
from gpucore.analysis.preservation import module_preservation
from gpucore.analysis.profiles import eigengenes
from gpucore.analysis.traits import trait_associations

__all__ = [
    "SweepResult",
    "bootstrap_support",
    "eigengenes",
    "extend_clusters",
    "gene_set_enrichment",
    "gene_significance",
    "hub_genes",
    "module_membership",
    "module_preservation",
    "sweep",
    "trait_associations",
]
