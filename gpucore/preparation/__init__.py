"""What is done to data before it is correlated: depth, logarithms and covariates."""

from gpucore.preparation.prepared import Prepared
from gpucore.preparation.recipe import Recipe, check_normalize, prepare
from gpucore.preparation.replay import Replay
from gpucore.preparation.scales import NORMALIZATIONS

__all__ = ["NORMALIZATIONS", "Prepared", "Recipe", "Replay", "check_normalize", "prepare"]
