"""What is done to data before it is correlated: depth, logarithms and covariates."""

from gpucore.data.preparation.prepared import Prepared
from gpucore.data.preparation.recipe import Recipe, check_normalize, prepare
from gpucore.data.preparation.replay import Replay
from gpucore.data.preparation.scales import NORMALIZATIONS

__all__ = ["NORMALIZATIONS", "Prepared", "Recipe", "Replay", "check_normalize", "prepare"]
