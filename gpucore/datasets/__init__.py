"""Seeded synthetic data (`make_*`) and the paper's kinds of real data (`fetch_*`)."""

from gpucore.datasets.counts import make_counts
from gpucore.datasets.roads import fetch_road, fetch_road_coordinates
from gpucore.datasets.synthetic import (
    make_corrupted_cliques,
    make_modules,
    make_noise,
    make_roads,
    make_simulation,
)
from gpucore.datasets.yeast import fetch_yeast

__all__ = [
    "fetch_road",
    "fetch_road_coordinates",
    "fetch_yeast",
    "make_corrupted_cliques",
    "make_counts",
    "make_modules",
    "make_noise",
    "make_roads",
    "make_simulation",
]
