"""Write a report: one HTML file that needs nothing else."""

import base64
import hashlib
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from markupsafe import Markup

from gpucore.export.figures import Picture
from gpucore.export.svg import svg
from gpucore.plot.names import counted, printable
from gpucore.plot.style import colour
from gpucore.runtime.optional import install_hint
from gpucore.values.clustering import Clustering
from gpucore.version import __version__

MAX_CLUSTERS, MAX_NAMES = 2000, 100_000  # more would stall a browser; the tables have them all
NO_PICTURES = f"The pictures need matplotlib. {install_hint('plot')}"
_HEADINGS = {"min_similarity": "lowest direct similarity", "top_sample_share": "its share"}


def can_draw() -> bool:
    """Tell whether a report other than a study's will have pictures."""
    return find_spec("matplotlib") is not None


def write_page(path: Path, kind: str, values: Mapping[str, Any]) -> None:
    """Fill in the template of this kind, "clusters" or "study", which has a script of its own."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gpucore.export"),
        autoescape=True,
        finalize=_cell,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"p_value": _p_value, "counted": counted, "svg": svg}
    script = templates.get_template(f"{kind}.js").render()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = templates.get_template(f"{kind}.html").stream(
        values, version=__version__, script=Markup(script), script_hash=digest
    )
    page.dump(str(path), encoding="utf-8")


def cluster_sections(clustering: Clustering, pictures: Iterable[Picture]) -> dict[str, Any]:
    """Return the table and the pictures of clusters.html."""
    shown = clustering.summary().head(MAX_CLUSTERS)
    columns, colours = shown.drop(columns="members"), map(colour, range(len(shown)))
    return {
        "unit": clustering.unit,
        "columns": [
            (_HEADINGS.get(name, name.replace("_", " ")), column.dtype.kind in "iuf")
            for name, column in columns.items()
        ],
        "rows": zip(columns.itertuples(), colours, shown["members"], strict=True),
        "n_shown": len(shown),
        "n_clusters": clustering.n_clusters,
        "max_members": MAX_NAMES // max(len(shown), 1),
        "largest": max(map(len, shown["members"]), default=0),
        "pictures": list(pictures) if can_draw() else [Picture("Pictures", NO_PICTURES)],
    }


def _p_value(value: float) -> str:
    return "p < 1e-300" if value < 1e-300 else f"p = {value:.2g}"


def _cell(value: Any) -> str:
    """Spell whatever a template shows."""
    if isinstance(value, Markup):
        return value
    if isinstance(value, float):
        return f"{value:.3f}"
    return "" if value is None else printable(value)
