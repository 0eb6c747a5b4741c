"""Colours and text handling that all plots share."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = PALETTE = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
)
INK, GREY, PALE = "#222222", "#777777", "#C8C8C8"
SAME, DIFFERENT = BLUE, VERMILION
CONTROL, RECOVERED, BACKGROUND = BLUE, ORANGE, GREY
MARKERS = ("o", "s", "^", "D", "v", "P", "X")


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def literal(text: object) -> str:
    r"""Make Matplotlib show a user's text as typed, in any label, title or legend.

    Examples
    --------
    >>> print(literal("$x_1$"))
    \$x_1\$
    """
    shown = "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in str(text))
    escaped = shown.replace("$", r"\$")
    # A legend leaves out labels that begin with an underscore, so an invisible character goes first.
    return "\N{ZERO WIDTH SPACE}" + escaped if escaped.startswith("_") else escaped


def axes(ax: Axes | None) -> Axes:
    """Give `ax`, or the Axes of a new figure."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(layout="constrained")
    return ax
