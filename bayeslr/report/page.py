"""One self-contained HTML page, from sections of plain text and plots."""

from __future__ import annotations

import base64
import io
import platform
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING

import jinja2
import matplotlib as mpl
from matplotlib.figure import Figure

from bayeslr import __version__, storage
from bayeslr.display import WARNINGS, Section
from bayeslr.report import style
from bayeslr.types import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslr.data.measurements import Origin

_LOOK: dict = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": mpl.rcsetup.cycler(color=style.PALETTE),
    "legend.frameon": False,
    "text.usetex": False,
    "text.parse_math": True,
    "svg.fonttype": "none",  # The browser sets the text, so labels in any script have their glyphs.
    "svg.hashsalt": "bayeslr",
}
_RASTER_DPI = 200
_PIXELS_PER_INCH = 100


@dataclass(frozen=True)
class Plot:
    """A figure of one Axes, `size` inches wide and high. Draw clouds of points with `rasterized=True`."""

    draw: Callable[[Axes], object]
    caption: str
    size: tuple[float, float] = (6.4, 3.6)


@dataclass(frozen=True)
class Panels:
    """A figure of several Axes, which `draw` adds to the Figure that it is given."""

    draw: Callable[[Figure], object]
    caption: str
    size: tuple[float, float] = (7.2, 5.4)


Block = Section | Plot | Panels


def picture(block: Plot | Panels, format: str = "svg", dpi: int = _RASTER_DPI) -> bytes:
    """Draw a plot in the reports' look, as the bytes of an SVG or PNG file."""
    file = io.BytesIO()
    with mpl.rc_context(_LOOK), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=block.size, layout="constrained")
        if isinstance(block, Plot):
            block.draw(figure.add_subplot())
        else:
            block.draw(figure)
        figure.savefig(file, format=format, dpi=dpi, metadata={"Date": None})
    return file.getvalue()


def _content(block: Block) -> dict[str, object]:
    if isinstance(block, Section):
        return {"section": block, "alert": block.title == WARNINGS}
    # As an image, a plot keeps its styles and ids apart from the page's.
    image = base64.b64encode(picture(block)).decode("ascii")
    return {"image": image, "caption": block.caption, "width": round(block.size[0] * _PIXELS_PER_INCH)}


def write_page(path: PathLike, title: str, blocks: Iterable[Block]) -> None:
    """Write sections and plots, in order, as a page that works offline. All text is shown as typed.

    Parameters
    ----------
    path : path-like
    title : str
    blocks : iterable of Section, Plot or Panels
    """
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("bayeslr.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    page = templates.get_template("page.html")
    storage.write_text(path, page.render(title=title, blocks=map(_content, blocks), version=__version__))


def reproduction(settings: Mapping[str, object], inputs: Mapping[str, Origin] | None = None) -> Section:
    """List the versions, the settings (the seed among them) and each input's checksum, by its role."""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "numba"))
    rows = [("bayeslr", __version__), ("Python", f"{platform.python_version()}, with {libraries}")]
    rows += [(name, str(value)) for name, value in settings.items() if value is not None]
    for role, origin in (inputs or {}).items():
        rows.append((role, f"{origin.name}, SHA-256 {origin.sha256}" if origin.sha256 else origin.name))
    return Section("What reproduces this", rows)
