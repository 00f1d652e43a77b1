"""Write a chart as SVG that stands alone, with its text as text."""

import base64
import io
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup, escape
from PIL import Image, ImageColor

from gpucore.plot.chart import (
    BAR_HEIGHT,
    GREY,
    INK,
    Axis,
    Bars,
    Chart,
    Dots,
    Grid,
    Key,
    Lines,
    dot_size,
)
from gpucore.plot.names import printable
from gpucore.runtime.dtypes import Floats

# In pixels: the most that a letter takes on average (capitals are wide), and a line of text.
_LETTER, _LINE = 7.3, 15
_RAMP_HEIGHT = 70
_RULE = "#e3e7ea"


class _Frame(NamedTuple):
    """The area inside the axes, whose top left corner is the origin."""

    chart: Chart

    def x(self, values: Any) -> Any:
        axis, width = self.chart.x, self.chart.size[0]
        return np.round(width * (np.asarray(values) - axis.start) / (axis.stop - axis.start), 1)

    def y(self, values: Any) -> Any:
        axis, height = self.chart.y, self.chart.size[1]
        return np.round(height * (axis.stop - np.asarray(values)) / (axis.stop - axis.start), 1)


def svg(chart: Chart) -> Markup:
    """Return an `<svg>` element that is just large enough for the chart's names and keys."""
    frame, (width, height) = _Frame(chart), chart.size
    x_axis, below = _x_axis(frame)
    y_axis, left = _y_axis(frame)
    marks = [element for mark in chart.marks for element in _mark(mark, frame)]
    notes = [_text(note, width + 8, frame.y(row), "start") for row, note in enumerate(chart.notes)]
    keys, right, bottom = _keys(chart.keys, width + _width(chart.notes) + 14, height)
    title = _text(chart.title, 0, -_LINE, "start", 'font-weight="bold"')
    top = 2 * _LINE if chart.title else _LINE // 2
    width = round(left + max(right, _width([chart.title])))
    height = round(top + max(height + below, bottom))
    return Markup(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="{-left:.0f} {-top} {width} {height}" fill="{INK}" font-size="11" '
        'font-family="Helvetica, Arial, sans-serif">'
        f"{''.join([title, *x_axis, *y_axis, *marks, *notes, *keys])}</svg>"
    )


def _x_axis(frame: _Frame) -> tuple[list[str], float]:
    """Return its elements, and the room that they take below the frame."""
    axis, (width, height) = frame.chart.x, frame.chart.size
    places, names = _ticks(axis)
    places = frame.x(places)
    parts = [_path(f"M{x} 0V{height}", _RULE) for x in places if axis.names is None]
    if axis.names is None or _width(names) * len(names) <= width:
        parts += [_text(name, x, height + 10) for x, name in zip(places, names, strict=True)]
        room = _LINE + 4.0 if names else 2.0
    else:
        parts += [_upright(n, x, height + 5, "end") for x, n in zip(places, names, strict=True)]
        room = _width(names) + 8
    parts.append(_text(axis.title, width / 2, height + room + 8))
    return parts, room + _LINE + 4


def _y_axis(frame: _Frame) -> tuple[list[str], float]:
    """Return its elements, and the room that they take left of the frame."""
    axis, (width, height) = frame.chart.y, frame.chart.size
    places, names = _ticks(axis)
    places = frame.y(places)
    labels = [_text(name, -5, y, "end") for y, name in zip(places, names, strict=True)]
    for row, link in enumerate(frame.chart.links):
        labels[row] = f'<a href="{escape(link)}">{labels[row]}</a>'
    rules = [_path(f"M0 {y}H{width}", _RULE) for y in places if axis.names is None]
    room = _width(names) + 8
    return [*rules, *labels, _upright(axis.title, -room - 6, height / 2)], room + _LINE


def _ticks(axis: Axis) -> tuple[Floats, Sequence[str]]:
    """Return the places of the names, or of 2 to 5 round numbers."""
    if axis.names is not None:
        return np.arange(len(axis.names), dtype=float), axis.names
    span = axis.stop - axis.start
    power = 10 ** np.floor(np.log10(span / 5))
    step = power * next(k for k in (1, 2, 5, 10) if k * power >= span / 5)
    ticks = step * np.arange(int(np.ceil(axis.start / step)), int(np.floor(axis.stop / step)) + 1)
    return ticks, [f"{tick:,.6g}" for tick in ticks]


def _mark(mark: Any, frame: _Frame) -> Iterator[str]:
    if isinstance(mark, Grid):
        left, right = frame.x([-0.5, mark.values.shape[1] - 0.5])
        top, bottom = frame.y([mark.top, mark.bottom])
        yield from _grid(mark, left, top, right - left, bottom - top)
        return
    y = frame.y(mark.y)
    colours = np.broadcast_to(mark.colours, len(y))
    if isinstance(mark, Bars):
        thickness = abs(frame.y(BAR_HEIGHT) - frame.y(0))
        ends = frame.x(mark.left), frame.x(mark.right)
        for left, right, middle, colour in zip(*ends, y, colours, strict=True):
            yield _rectangle(left, middle - thickness / 2, right - left, thickness, colour)
        return
    x = frame.x(mark.x)
    if isinstance(mark, Dots):
        yield from _dots(x, y, colours, mark.tips)
    elif isinstance(mark, Lines):
        for xs, ys, colour in zip(x.tolist(), y.tolist(), colours, strict=True):
            yield _path("M" + " ".join(map("{} {}".format, xs, ys)), colour)
    else:
        for text, a, b, colour in zip(mark.texts, x, y, colours, strict=True):
            yield _text(text, a, b, look=f'font-size="10" fill="{colour}" pointer-events="none"')


def _dots(x: Floats, y: Floats, colours: Any, tips: Sequence[str]) -> Iterator[str]:
    """Draw lines without length, which round caps turn into dots at a tenth of a circle's bytes."""
    is_known = ~np.isnan(x + y)
    moves = np.array(list(map("M{} {}h0".format, x.tolist(), y.tolist())), object)
    yield f'<g stroke-width="{dot_size(len(x)):.1f}" stroke-linecap="round" stroke-opacity=".75">'
    if tips:
        for dot in np.flatnonzero(is_known).tolist():
            yield _path(moves[dot], colours[dot], tips[dot])
    else:
        for colour in np.unique(colours):
            yield _path("".join(moves[is_known & (colours == colour)]), colour)
    yield "</g>"


def _grid(grid: Grid, left: float, top: float, width: float, height: float) -> Iterator[str]:
    """Draw a rectangle for each cell that has a tip, and otherwise a picture with a pixel each."""
    if grid.tips:
        n_rows, n_columns = grid.values.shape
        across, down = width / n_columns, height / n_rows
        cells = np.ndenumerate(grid.key.colours_of(grid.values))
        for ((row, column), colour), tip in zip(cells, grid.tips, strict=True):
            x, y = left + column * across, top + row * down
            yield _rectangle(x, y, across - 1, down - 1, colour, tip)
        return
    image = Image.fromarray(np.ascontiguousarray(grid.key.codes(grid.values) + 1, np.uint8))
    image.putpalette([part for c in (GREY, *grid.key.colours) for part in ImageColor.getrgb(c)])
    image.save(stream := io.BytesIO(), "png")
    yield (
        f'<image x="{left:.1f}" y="{top:.1f}" width="{width:.1f}" height="{height:.1f}" '
        'preserveAspectRatio="none" style="image-rendering: pixelated" '
        f'href="data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"/>'
    )


def _keys(keys: Sequence[Key], left: float, height: float) -> tuple[list[str], float, float]:
    """Stack the keys beside the frame. Return their elements, and their right and bottom edges."""
    parts, right, top = [], left, 0.0
    for key in keys:
        parts.append(_text(key.title, left, top + 5, "start"))
        top += _LINE
        if key.names:
            n_rows = min(len(key.names), max(int(height // _LINE) - 1, 8))
            step = _width(key.names) + 22
            for index, (name, colour) in enumerate(zip(key.names, key.colours, strict=True)):
                x, y = left + index // n_rows * step, top + index % n_rows * _LINE
                parts += [_rectangle(x, y, 10, 10, colour), _text(name, x + 14, y + 5, "start")]
                right = max(right, x + step)
            top += n_rows * _LINE + 8
        else:
            ramp = np.linspace(key.high, key.low, len(key.colours))[:, None]
            parts += _grid(Grid(ramp, key, 0, 0), left, top, 10, _RAMP_HEIGHT)
            ends = [f"{end:,.4g}" for end in (key.high, key.low)]
            parts.append(_text(ends[0], left + 14, top + 5, "start"))
            parts.append(_text(ends[1], left + 14, top + _RAMP_HEIGHT - 5, "start"))
            right = max(right, left + 14 + _width(ends))
            top += _RAMP_HEIGHT + 12
        right = max(right, left + _width([key.title]))
    return parts, right, top


def _width(texts: Sequence[str]) -> float:
    return _LETTER * max(map(len, texts), default=0)


def _text(text: str, x: float, y: float, anchor: str = "middle", look: str = "") -> str:
    """Write one line whose middle is at the height `y`."""
    if not text:
        return ""
    place = f'x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}"'
    return f"<text {place} {look}>{escape(printable(text))}</text>"


def _upright(text: str, x: float, y: float, anchor: str = "middle") -> str:
    return _text(text, x, y, anchor, f'transform="rotate(-90 {x:.1f} {y:.1f})"')


def _path(steps: str, colour: str, tip: str = "") -> str:
    return f'<path d="{steps}" stroke="{colour}" fill="none">{_tip(tip)}</path>'


def _rectangle(x: float, y: float, width: float, height: float, colour: str, tip: str = "") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    return f'<rect {place} fill="{colour}">{_tip(tip)}</rect>'


def _tip(text: str) -> str:
    return f"<title>{escape(printable(text))}</title>" if text else ""
