"""The small pictures of a study's report, as bare pixels and as coordinates for SVG.

A report has hundreds of them, and a plotting library would take far longer than the fit.
"""

import base64
import io
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageColor

from gpucore.plot import style
from gpucore.plot.samples import Z_LIMIT, level_runs, spread, trait_values
from gpucore.runtime.dtypes import Floats

MAX_LEVELS, MAX_DOTS = 14, 300  # boxes and dots in a chart
_SHADES, _GAP = 41, (153, 153, 153)
_FEW = 30  # a box of up to this many samples shows them all
# The area inside a chart's axes, in a picture that is 340 wide.
_RIGHT, _ROW, _SCATTER_LEFT, _SCATTER_HEIGHT = 332, 17, 36, 110


def _ramp(*colours: str) -> list[tuple[int, ...]]:
    stops, places = np.array([ImageColor.getrgb(c) for c in colours]), np.linspace(0, 1, _SHADES)
    shades = [np.interp(places, np.linspace(0, 1, len(stops)), channel) for channel in stops.T]
    return [tuple(shade) for shade in np.transpose(shades).round().astype(int).tolist()]


DIVERGING = _ramp("#134b87", "#5ba3cf", "#f7f7f7", "#e8835f", "#8f1025")
_RISING = _ramp("#f3f0f8", "#9a8fc6", "#3b1873")
_LEVELS = [ImageColor.getrgb(colour) for colour in style.PALETTE]


def shade(shares: Any) -> Any:
    """Turn shares of a colour scale into positions in its ramp; NaN gives -1."""
    return np.nan_to_num(np.clip(shares, 0, 1) * (_SHADES - 1), nan=-1).round().astype(int)


def heat(scores: Floats) -> str:
    """Return a PNG in base 64, with a pixel for each z-score."""
    return _png(shade(scores / (2 * Z_LIMIT) + 0.5), DIVERGING)


def strip(trait: pd.Series) -> dict[str, Any]:
    """Describe the bar that annotates a heatmap, given a value for each of its columns."""
    values = trait_values(trait)
    if trait.dtype.kind == "f":
        known = np.sort(values[~np.isnan(values)])
        # Shades follow ranks, since one extreme value would bleach the rest.
        ranks = np.where(np.isnan(values), np.nan, known.searchsorted(values) / max(len(known), 1))
        ends = [(_number(known[0]), 1), ("", 6), (_number(known[-1]), 1)] if len(known) else []
        return {"name": trait.name, "png": _png(shade(ranks)[None], _RISING), "runs": ends}
    codes = np.nan_to_num(values % len(_LEVELS), nan=-1).astype(int)
    runs = [(name, stop - start) for _, name, start, stop in level_runs(trait)]
    return {"name": trait.name, "png": _png(codes[None], _LEVELS), "runs": runs}


def chart(trait: pd.Series, profile: Floats) -> dict[str, Any]:
    """Describe an eigengene against a trait: as boxes for categories, and as dots for numbers."""
    values = trait_values(trait)
    is_known = ~np.isnan(values + profile)
    if not is_known.any():
        return {}
    values, profile = values[is_known], profile[is_known]
    if trait.dtype.kind != "f":
        return _boxes(values, trait.cat.categories, profile)
    x, x_ticks = _axis(values, _SCATTER_LEFT, _RIGHT)
    y, y_ticks = _axis(profile, _SCATTER_HEIGHT, 0)
    shown = spread(len(values), MAX_DOTS)
    return {
        "left": _SCATTER_LEFT,
        "height": _SCATTER_HEIGHT,
        "x_ticks": x_ticks,
        "y_ticks": y_ticks,
        "boxes": [],
        "dots": _dots(x[shown], y[shown]),
        "x_name": style.short(trait.name, 44),
        "omitted": f"{len(shown)} of {len(values):,} samples" if len(shown) < len(values) else "",
    }


def _boxes(codes: Floats, levels: pd.Index, profile: Floats) -> dict[str, Any]:
    shown = present = np.unique(codes).astype(int)
    if len(present) > MAX_LEVELS:
        medians = pd.Series(profile).groupby(codes).median().to_numpy()
        extremes = np.argsort(-np.abs(medians - np.median(medians)), kind="stable")
        shown = np.sort(present[extremes[:MAX_LEVELS]])
    names = [style.short(name, 26) for name in levels[shown]]
    left = 14 + 6 * max(map(len, names), default=0)
    x, ticks = _axis(profile, left, _RIGHT)
    boxes, dots, step = [], [], _ROW if len(shown) > 4 else 1.5 * _ROW
    for row, (code, name) in enumerate(zip(shown, names, strict=True)):
        group, y = x[codes == code], step * (row + 0.5)
        cuts = np.quantile(group, (0, 0.25, 0.5, 0.75, 1)).round().astype(int).tolist()
        about = f"{levels[code]}: n = {len(group):,}"
        boxes.append((name, about, style.colour(code), round(y), *cuts))
        if len(group) <= _FEW:
            dots.append(_dots(group, y + np.resize([0, -3, 3, -1.5, 1.5], len(group))))
    omitted = f"the {len(shown)} most extreme of {len(present):,} groups"
    return {
        "left": left,
        "height": round(step * len(shown)),
        "x_ticks": ticks,
        "y_ticks": [],
        "boxes": boxes,
        "dots": "".join(dots),
        "x_name": "eigengene",
        "omitted": omitted * (len(shown) < len(present)),
    }


def _axis(values: Floats, start: float, stop: float) -> tuple[Floats, list[tuple[int, str]]]:
    """Place values between two coordinates, with a margin, and give round ticks their places."""
    low, high = values.min(), values.max()
    span = high - low or 1.0
    power = 10 ** np.floor(np.log10(span / 4))
    step = power * next(k for k in (1, 2, 5, 10) if k * power >= span / 5)
    ticks = step * np.arange(np.ceil(low / step), np.floor(high / step) + 1) + 0.0

    def place(numbers: Floats) -> Floats:
        return start + (stop - start) * (0.04 + 0.92 * (numbers - low) / span)

    return place(values), [(round(x), _number(t)) for x, t in zip(place(ticks), ticks, strict=True)]


def _number(value: float) -> str:
    return f"{value:.6g}"


def _dots(x: Floats, y: Floats) -> str:
    """Return an SVG path of lines without length, which round caps turn into dots."""
    return "".join(f"M{a:.0f} {b:.0f}h0" for a, b in zip(x.tolist(), y.tolist(), strict=True))


def _png(codes: Any, palette: list[Any]) -> str:
    image, stream = Image.fromarray(np.ascontiguousarray(codes + 1, np.uint8)), io.BytesIO()
    image.putpalette([channel for colour in (_GAP, *palette) for channel in colour])
    image.save(stream, "png")
    return base64.b64encode(stream.getvalue()).decode()
