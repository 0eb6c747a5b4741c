"""An axis for log10 LRs, which in one validation can run from -30,000 to 40."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
from matplotlib.ticker import FuncFormatter, NullLocator

from bayeslr.types import Array, Indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LOG10_LR = "log$_{10}$ LR"
# Values up to this size get a plain axis. Otherwise it is straight within _WIDTH of zero, then logarithmic.
_PLAIN = 25
_WIDTH = 3


class ScoreAxis:
    """Limits and a scale that fit some values. Infinite values are drawn at the limits."""

    def __init__(self, *values: Array) -> None:
        ends = [0.0]
        for part in values:
            finite = np.abs(part) < 1e100
            ends += [part.min(where=finite, initial=0), part.max(where=finite, initial=0)]
        self.squashed = max(map(abs, ends)) > _PLAIN
        low, high = self._forward(np.array([min(ends), max(ends)]))
        margin = 0.04 * (high - low) or 1
        self._ends = low - margin, high + margin
        self.limits = tuple(self._back(np.array(self._ends)))

    def _forward(self, values: Array) -> Array:
        return np.arcsinh(values / _WIDTH) if self.squashed else values

    def _back(self, places: Array) -> Array:
        return np.sinh(places) * _WIDTH if self.squashed else places

    def clip(self, values: Array) -> Array:
        return values.clip(*self.limits)

    def grid(self, points: int) -> Array:
        """Give values that are evenly spaced on the page."""
        return self._back(np.linspace(*self._ends, points))

    def pixels(self, values: Array, count: int) -> Indices:
        """Say which of `count` equal steps along the axis holds each value."""
        low, high = self._ends
        return ((self._forward(self.clip(values)) - low) * ((count - 1) / (high - low))).astype(np.intp)

    def apply(self, ax: Axes, which: Literal["x", "y"], label: str = LOG10_LR) -> None:
        if self.squashed:
            getattr(ax, f"set_{which}scale")("asinh", linear_width=_WIDTH)
            largest = np.log10(max(map(abs, self.limits)))
            sizes = 10.0 ** np.arange(1, largest, np.ceil(largest / 6))
            sizes = np.append(sizes, [3, 30] if largest < 3 else 3) if largest < 6 else sizes
            axis = getattr(ax, f"{which}axis")
            axis.set_ticks(np.concatenate([-sizes, [0], sizes]))
            axis.set_major_formatter(
                FuncFormatter(lambda value, _: f"{value:,g}".replace("-", "\N{MINUS SIGN}"))
            )
            axis.set_minor_locator(NullLocator())
            label += " (compressed far from 0)"
        ax.set(**{f"{which}lim": self.limits, f"{which}label": label})
