"""Real road networks."""

import tarfile

import numpy as np

from gpucore.data.inputs.lengths import check_max_length, lengths_to_weights
from gpucore.data.inputs.parameters import check_choice
from gpucore.datasets.store import SOURCES, fetch, find_local
from gpucore.exceptions import ParameterError
from gpucore.io.dimacs import read_dimacs
from gpucore.runtime.dtypes import Floats
from gpucore.values.graphs import Graph


def fetch_road(region: str = "NY", max_length: float = 4000) -> Graph:
    """Return a road network in which a road of length l weighs max(1 - l / max_length, 1e-4).

    "NY" and "Nanjing" come from the folder that `GPUCORE_DATA` names, or else are downloaded once,
    which needs the `datasets` extra. Any other region of the 9th DIMACS Challenge, such as "USA",
    needs its file `USA-road-d.<region>.gr.gz` in that folder.

    Nanjing's lengths are counted in tenths of a metre, so the default `max_length` is 400 m, which
    about as few roads exceed as in New York.
    """
    check_max_length(max_length)
    if region == "Nanjing":
        u, v, metres = _read_archive("roads/Nanjing.road-d.tar.gz", n_header_lines=5).T
        return Graph.from_edges(u, v, lengths_to_weights(10 * metres, max_length))
    name = f"roads/USA-road-d.{region}.gr.gz"
    path = find_local(name) or find_local(name.removesuffix(".gz"))
    if path is None and name not in SOURCES:
        raise FileNotFoundError(
            f"Only the regions 'NY' and 'Nanjing' are downloaded. For {region!r}, get "
            f"USA-road-d.{region}.gr.gz from the 9th DIMACS Implementation Challenge and put it "
            "in the folder that GPUCORE_DATA names."
        )
    return read_dimacs(path or fetch(name), max_length)


def fetch_road_coordinates(region: str = "Nanjing") -> Floats:
    """Return the longitude and latitude, in degrees, of each node of `fetch_road(region)`."""
    check_choice("region", region, ("Nanjing",))
    return _read_archive("roads/Nanjing.co.tar.gz", n_header_lines=6)[:, ::-1].copy()


def _read_archive(name: str, n_header_lines: int) -> Floats:
    """Read the table of numbers that is the archive's only member."""
    with tarfile.open(fetch(name)) as archive:
        member = archive.extractfile(archive.getmembers()[0])
        if member is None:
            raise ParameterError(f"{name} does not hold a table.")
        return np.loadtxt(member, skiprows=n_header_lines)
