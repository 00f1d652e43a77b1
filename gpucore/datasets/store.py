"""Find a data file in the user's folder, or download it once and check it."""

import os
from pathlib import Path
from typing import NamedTuple

from gpucore.runtime.optional import optional


class Source(NamedTuple):
    url: str
    sha256: str


_GITHUB = "https://raw.githubusercontent.com"
_CHINA = f"{_GITHUB}/yzengal/RoadNetwork-China-City/e253328044002801a47a7b63866caf0b323b60d3"

SOURCES = {
    "yeast/spYCCES.rda": Source(
        f"{_GITHUB}/bioc/yeastCC/ce926aed47334bea8a4fdee3d54d5bda10f66421/data/spYCCES.rda",
        "e5bbacf13d00cae64105e731a672b5939aa97b05f7d1b8681ecf4adbbc96c4c0",
    ),
    "roads/USA-road-d.NY.gr.gz": Source(
        f"{_GITHUB}/ZikangChenKen/Minimum-Spanning-Tree-of-an-Undirected-Graph/"
        "c1c6eca174f0fa0875f2082804fef30f135e414d/src/main/resources/boruvka/USA-road-d.NY.gr.gz",
        "5c9d7d163afba2a8fb537ddfbe7a24d03a4d2d595d7b11eba1aff686eeac5c37",
    ),
    "roads/Nanjing.road-d.tar.gz": Source(
        f"{_CHINA}/Nanjing.road-d.tar.gz",
        "b01335bcc17b6a845b2c8eb014b2e7483f352cd87ddec6d06acb85c68353059e",
    ),
    "roads/Nanjing.co.tar.gz": Source(
        f"{_CHINA}/Nanjing.co.tar.gz",
        "bad88abf74e5231fd836be9baf6653696042db4ed1b6d3f9c7f354cb346752ec",
    ),
}


def find_local(name: str) -> Path | None:
    """Look for "topic/file" under `GPUCORE_DATA`, in its topic's subfolder or at the top."""
    folder = os.environ.get("GPUCORE_DATA")
    if not folder:
        return None
    paths = (Path(folder).expanduser() / place for place in (name, Path(name).name))
    return next((path for path in paths if path.is_file()), None)


def fetch(name: str) -> Path:
    """Return the user's copy of a file in `SOURCES`, or else a cached, checked download."""
    if local := find_local(name):
        return local
    pooch = optional("pooch", f"{name} is not in GPUCORE_DATA, and downloading it", "datasets")
    url, sha256 = SOURCES[name]
    cache = os.environ.get("GPUCORE_CACHE") or pooch.os_cache("gpucore")
    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", Path(name).name, cache))
    except OSError as error:
        raise OSError(
            f"Could not download {url} ({error}). To work offline, put that file in a folder "
            "and set GPUCORE_DATA to the folder."
        ) from error
