"""Figures without global state, on which users' text shows as typed."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

# Okabe and Ito's colours, which people with any kind of colour blindness can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#332288")
BLUE, ORANGE, GREY, INK = COLOURS[0], COLOURS[1], "#9aa0a6", "#202124"
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.usetex": False,
}


class Picture(Figure):
    """A notebook shows it even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()


@contextmanager
def drawing(ax: Axes | None) -> Iterator[tuple[Figure, Axes]]:
    """Text written inside is never read as mathematics, and gets fonts that have its characters."""
    with mpl.rc_context(_STYLE):
        if ax is None:
            ax = Picture(figsize=(6.4, 3.8), dpi=110, layout="constrained").add_subplot()
        figure = ax.get_figure(root=True)
        assert figure is not None
        before = {text: text.get_text() for text in figure.findobj(Text)}
        yield figure, ax
        for text in figure.findobj(Text):
            if (words := text.get_text()) and words != before.get(text):
                text.set_parse_math(False)
                spare = dict.fromkeys(filter(None, map(_font_with, sorted(set(words)))))
                text.set_fontfamily([*text.get_fontfamily(), *spare])


def resize(ax: Axes, width: float, height: float) -> None:
    """In inches. A figure of the user's keeps its size."""
    if isinstance(ax.figure, Picture) and ax.figure.axes[0] is ax:
        ax.figure.set_size_inches(width, height)


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[str], title: str | None = None) -> None:
    """Beside the axes. Names are passed outright, or one that starts with _ would be dropped."""
    ax.legend(handles, names, title=title, loc="upper left", bbox_to_anchor=(1, 1), alignment="left")


@cache
def _font_with(character: str) -> str | None:
    """The family of an installed font that has a character which matplotlib's own lacks."""
    if character.isascii() or _has(font_manager.findfont("DejaVu Sans"), character):
        return None
    for path in _installed():
        with suppress(OSError, RuntimeError):  # such as a font of bitmaps, which matplotlib cannot use
            if _has(path, character):
                return _family(path)
    return None


def _has(path: str, character: str) -> bool:
    return bool(font_manager.get_font(path).get_char_index(ord(character)))


@cache
def _installed() -> list[str]:
    """Asked of the system, as matplotlib's list misses what was installed after its first run."""
    paths = (path for path in font_manager.findSystemFonts() if "LastResort" not in path)
    return sorted(paths, key=lambda path: ("Sans" not in path, "Regular" not in path, path))


@cache
def _family(path: str) -> str:
    font_manager.fontManager.addfont(path)
    return font_manager.get_font(path).family_name


def svg_of(figure: Figure) -> str:
    buffer, blank = io.StringIO(), dict.fromkeys(("Date", "Creator", "Format", "Type"))
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "foreplan"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's fonts are what count
        figure.savefig(buffer, format="svg", metadata=blank)
    figure.set_layout_engine("none")  # each further pass would move things a little
    svg = buffer.getvalue()
    # Groups' names would clash among the figures of one page.
    svg = re.sub(r'<g id="[\w.]+"', "<g", svg[svg.index("<svg") :])
    svg = re.sub(
        r"(?<=[;\"] )font-family: [^;\"<>]*sans-serif(?=[^<>]*>)",
        "font-family: 'DejaVu Sans', sans-serif",
        svg,
    )
    return re.sub(r"\n *", " ", svg).strip()
