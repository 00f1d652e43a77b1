"""Whole modules of any size, grown from the cores of the spanning forest."""

from gpucore.modules.estimator import CoreModules

__all__ = ["CoreModules"]
