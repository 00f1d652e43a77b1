"""Sums of columns and their products with profiles, on the device."""

from typing import Any

from gpucore.backends.cuda.device import Device
from gpucore.backends.interface import Clusters, Columns, ColumnSums
from gpucore.runtime.dtypes import Floats, Ids

_SPARSE_RUN = 64  # rows that a thread owns, so that it searches each column seldom


class CudaSums(ColumnSums):
    def __init__(self, device: Device) -> None:
        self._device = device

    def add(self, columns: Columns, groups: Clusters, weights: Floats, presence: bool) -> Any:
        device, n, count = self._device, columns.n_samples, len(groups.offsets) - 1
        sums, run = device.xp.zeros((count, n)), _SPARSE_RUN if columns.is_sparse else 1
        listed = map(device.resident, (*groups, weights))
        n_threads = count * -(-n // run)
        device.launch("sums.add_columns", n_threads, columns, *listed, count, run, presence, sums)
        return sums

    def project(
        self, columns: Columns, nodes: Ids, owners: Ids, profiles: Any, presence: bool
    ) -> Any:
        device, count = self._device, len(nodes)
        products = device.xp.empty(count)
        arguments = device.resident(nodes), device.resident(owners), count, profiles, presence
        device.launch("sums.project_columns", count, columns, *arguments, products)
        return products

    def multiply(self, columns: Columns, nodes: Ids, profiles: Any) -> Any:
        device, count, width = self._device, len(nodes), profiles.shape[1]
        products = device.xp.empty((count, width))
        arguments = device.resident(nodes), count, profiles, width, products
        device.launch("sums.multiply_columns", count * width, columns, *arguments)
        return products
