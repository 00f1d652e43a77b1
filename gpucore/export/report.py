"""Write the report: one HTML file that needs nothing else."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from gpucore.export.figures import Picture
from gpucore.plot.names import printable
from gpucore.plot.style import colour
from gpucore.runtime.optional import install_hint
from gpucore.version import __version__

MAX_CLUSTERS, MAX_NAMES = 2000, 100_000  # more would stall a browser; the tables have them all
NO_PICTURES = f"The pictures need matplotlib. {install_hint('plot')}"
_HEADINGS = {"min_similarity": "lowest direct similarity", "top_sample_share": "its share"}


def can_draw() -> bool:
    """Tell whether the report will have pictures."""
    return find_spec("matplotlib") is not None


def write_report(
    path: Path,
    *,
    clusters: pd.DataFrame,
    pictures: Iterable[Picture],
    parameters: Mapping[str, Any],
    files: Sequence[str],
    study: Mapping[str, Any] | None,
    **texts: Any,
) -> None:
    """Write the page. `clusters` has a row for each, with its `members` as a list.

    `study` is what `study_sections` gives. `texts` are the template's `title`, `method`,
    `headline`, `unit`, `noun`, `notes` and `warnings`.
    """
    import jinja2

    loader = jinja2.PackageLoader("gpucore.export")
    templates = jinja2.Environment(
        loader=loader,
        autoescape=True,
        finalize=_cell,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["p_value"] = _p_value
    shown = clusters.head(MAX_CLUSTERS)
    columns = shown.drop(columns="members")
    script = templates.get_template("search.js").render()
    page = templates.get_template("report.html").stream(
        version=__version__,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        columns=[
            (_HEADINGS.get(name, name.replace("_", " ")), column.dtype.kind in "iuf")
            for name, column in columns.items()
        ],
        rows=zip(
            columns.itertuples(), map(colour, range(len(shown))), shown["members"], strict=True
        ),
        n_shown=len(shown),
        n_clusters=len(clusters),
        max_members=MAX_NAMES // max(len(shown), 1),
        largest=max(map(len, shown["members"]), default=0),
        pictures=list(pictures) if study or can_draw() else [Picture("Pictures", NO_PICTURES)],
        study=study,
        with_cards={card["position"] for card in study["cards"]} if study else (),
        parameters=parameters,
        files=files,
        **texts,
    )
    page.dump(str(path), encoding="utf-8")


def _p_value(value: float) -> str:
    return "p < 1e-300" if value < 1e-300 else f"p = {value:.2g}"


def _cell(value: Any) -> str:
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else printable(value)
