"""Clusters whose members have a mean similarity above a threshold."""

from gpucore.cast.estimator import CAST

__all__ = ["CAST"]
