"""Share the correlations among the workers of a Dask cluster.

A sweep is cut into strips of equal area. Dask schedules them, and recomputes those of a worker that
dies. Their edges are merged on the cluster, so one set of O(p) edges comes back.
"""

from gpucore.backends.dask.backend import DistributedBackend

__all__ = ["DistributedBackend"]
