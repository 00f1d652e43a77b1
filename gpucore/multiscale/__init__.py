"""Signed modularity, and the clusterings that maximise it at every scale."""

from gpucore.multiscale.estimator import MultiscaleClustering
from gpucore.multiscale.functions import modularity, resistance_bounds

__all__ = ["MultiscaleClustering", "modularity", "resistance_bounds"]
