"""A figure as plain data, so that it is written once for both matplotlib and the report.

`plot.canvas` draws a chart on Axes, and `export.svg` writes it as SVG. A report has hundreds of
charts, on which matplotlib would spend several times as long as the fit.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import ImageColor

from gpucore.runtime.dtypes import Floats

INK, GREY = "#1c2329", "#999999"  # grey also stands for a missing value
_SHADES = 41  # odd, so that the middle of a scale has a shade of its own
_MARGIN = 0.05  # of a numeric axis, at each end


def _ramp(*colours: str) -> list[str]:
    stops = np.array([ImageColor.getrgb(colour) for colour in colours])
    places = np.linspace(0, len(stops) - 1, _SHADES)
    channels = [np.interp(places, range(len(stops)), channel) for channel in stops.T]
    shades = np.transpose(channels).round().astype(int)
    return ["#{:02x}{:02x}{:02x}".format(*shade) for shade in shades]


DIVERGING = _ramp("#134b87", "#5ba3cf", "#f7f7f7", "#e8835f", "#8f1025")
RISING = _ramp("#f2d53c", "#35a884", "#3b1873")


class Key(NamedTuple):
    """Colours that stand for equal steps from `low` to `high`, or for the categories `names`."""

    title: str
    colours: Sequence[str]
    low: float
    high: float
    names: Sequence[str] = ()

    @classmethod
    def of_categories(cls, title: str, names: Sequence[str], colours: Sequence[str]) -> "Key":
        """Colour the values 0, 1, 2 and so on."""
        return cls(title, colours, -0.5, len(colours) - 0.5, names)

    def codes(self, values: Any) -> Any:
        """Return each value's position among the colours, or -1 for NaN."""
        steps = len(self.colours) * (np.asarray(values) - self.low) / (self.high - self.low)
        return np.nan_to_num(steps.clip(0, len(self.colours) - 1), nan=-1).astype(int)

    def colours_of(self, values: Any) -> Any:
        return np.array([*self.colours, GREY])[self.codes(values)]


CORRELATION = Key("correlation", DIVERGING, -1, 1)


class Axis(NamedTuple):
    """From `start` to `stop`, rightwards or upwards. `names` label 0, 1, 2 in place of numbers."""

    title: str
    start: float
    stop: float
    names: Sequence[str] | None = None

    @classmethod
    def of_numbers(cls, title: str, values: Any) -> "Axis":
        known = np.asarray(values)[np.isfinite(values)]
        low, high = (known.min(), known.max()) if len(known) else (0.0, 0.0)
        margin = _MARGIN * (high - low or abs(high) or 1)
        return cls(title, float(low - margin), float(high + margin))

    @classmethod
    def of_columns(cls, title: str, names: Sequence[str]) -> "Axis":
        return cls(title, -0.5, len(names) - 0.5, names)

    @classmethod
    def of_rows(cls, title: str, names: Sequence[str]) -> "Axis":
        """The first row is on top."""
        return cls(title, len(names) - 0.5, -0.5, names)


# The marks. `colours` is one colour or one for each element, and `tips` show under the pointer.
class Dots(NamedTuple):
    x: Floats
    y: Floats
    colours: Any = INK
    tips: Sequence[str] = ()


class Lines(NamedTuple):
    """A row of `x` and of `y` for each line, which holds its corners."""

    x: Any
    y: Any
    colours: Any = INK


class Bars(NamedTuple):
    """Horizontal bars, each within the row `y`."""

    left: Floats
    right: Floats
    y: Floats
    colours: Any


class Grid(NamedTuple):
    """Cells in the columns 0, 1, 2 and so on. Their rows fill the height from `top` to `bottom`."""

    values: Floats
    key: Key
    top: float
    bottom: float
    tips: Sequence[str] = ()  # row by row


class Texts(NamedTuple):
    x: Any
    y: Any
    texts: Sequence[str]
    colours: Any = INK


BAR_HEIGHT = 0.6  # of a row


class Chart(NamedTuple):
    """Marks between two axes, the first mark at the back."""

    title: str
    x: Axis
    y: Axis
    marks: Sequence[Dots | Lines | Bars | Grid | Texts]
    keys: Sequence[Key] = ()
    size: tuple[float, float] = (200, 170)  # inside the axes, in pixels
    notes: Sequence[str] = ()  # to the right of the rows
    links: Sequence[str] = ()  # where the name of each row leads, in a page


def dot_size(count: int) -> float:
    """Return a diameter in pixels at which this many dots stay apart."""
    return float(np.clip(50 / np.sqrt(max(count, 1)), 2.5, 6))
