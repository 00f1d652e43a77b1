"""Choose the parameters of CORE-clustering, and understand its result."""

from gpucore.analysis.grid import SweepResult, sweep

__all__ = ["SweepResult", "sweep"]
