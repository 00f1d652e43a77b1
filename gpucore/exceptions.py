"""The warnings that callers may want to filter."""


class ExcludedVariablesWarning(UserWarning):
    """Some variables are constant or have too few samples, so they have no edges."""


class FallbackWarning(UserWarning):
    """Some variables have no median absolute deviation, so bicor treats them as Pearson does."""


class NoClusterWarning(UserWarning):
    """No cluster exists at these parameters; the message gives the nearest that would work."""


class OutlierWarning(UserWarning):
    """One sample holds most of the variance of some cluster."""
