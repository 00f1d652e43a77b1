"""Choose the parameters of CORE-clustering, and understand its result."""

from gpucore.analysis.bootstrap import bootstrap_support
from gpucore.analysis.grid import SweepResult, sweep
from gpucore.analysis.membership import extend_clusters, module_membership
from gpucore.analysis.profiles import eigengenes
from gpucore.analysis.traits import trait_associations

__all__ = [
    "SweepResult",
    "bootstrap_support",
    "eigengenes",
    "extend_clusters",
    "module_membership",
    "sweep",
    "trait_associations",
]
