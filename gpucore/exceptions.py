"""The errors and warnings that callers may want to catch or filter."""

import sys
import warnings

from gpucore.runtime.messages import Message


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into gpucore, however deep the cause lies."""
    level = 2
    while sys._getframe(level - 1).f_globals.get("__name__", "").startswith("gpucore."):
        level += 1
    warnings.warn(message, category, stacklevel=level)


class ParameterError(ValueError):
    """Bad input, with the names of the `parameters` that are at fault or would mend it.

    The arguments are the parts of a `Message`.
    """

    def __init__(self, *parts: object) -> None:
        super().__init__(message := Message(*parts))
        self.parameters = message.parameters


class ExcludedVariablesWarning(UserWarning):
    """Some variables are constant or have too few samples, so they have no edges."""


class FallbackWarning(UserWarning):
    """Some variables have no median absolute deviation, so bicor treats them as Pearson does."""


class NoClusterWarning(UserWarning):
    """No cluster exists at these parameters; the message gives the nearest that would work."""


class OutlierWarning(UserWarning):
    """One sample holds most of the variance of some cluster."""


class PreparationWarning(UserWarning):
    """The data was normalised without being told how, or could not be adjusted as in the fit."""
