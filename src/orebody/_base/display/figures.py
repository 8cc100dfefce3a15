"""Turning a `Plot` into a Matplotlib figure or an SVG. No window is opened."""

import contextlib
import io
import threading
import warnings
from collections.abc import Iterator

import matplotlib
from matplotlib.figure import Figure

from orebody._base.display.style import RC_PARAMS
from orebody._base.display.view import Plot

_RASTER_DPI = 130
_turn = threading.RLock()  # Matplotlib's settings belong to the whole process.


@contextlib.contextmanager
def _styled(salt: str = "") -> Iterator[None]:
    # The salt makes element ids repeatable, and distinct between the plots of one page.
    with _turn, matplotlib.rc_context(RC_PARAMS), warnings.catch_warnings():
        matplotlib.rcParams["svg.hashsalt"] = salt
        # The reader's browser draws the text, so glyphs missing here do not matter.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class StyledFigure(Figure):
    """A figure that a notebook can show without pyplot."""

    def _repr_svg_(self, salt: str = "") -> str:
        buffer = io.StringIO()
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        with _styled(salt):
            self.savefig(buffer, format="svg", dpi=_RASTER_DPI, metadata=blank)
        text = buffer.getvalue()
        return text[text.index("<svg") :]


def draw(plot: Plot) -> StyledFigure:
    with _styled():
        figure = StyledFigure(figsize=plot.size, layout="constrained")
        plot.draw(figure)
    return figure


def titled(plot: Plot) -> Figure:
    """The plot with its title, to stand alone."""
    figure = draw(plot)
    with _styled():
        figure.suptitle(plot.title)
        figure.draw_without_rendering()  # Ticks are made on first drawing; make them in our style.
    return figure


def svg(plot: Plot) -> str:
    return draw(plot)._repr_svg_(plot.name)
