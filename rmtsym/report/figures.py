"""Figures in the report's style, drawn without pyplot and so without global state or a screen."""

import io
from collections.abc import Callable

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

TEXT_WIDTH = 6.3
# Okabe and Ito's colours, which stay distinct for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_STYLE = {
    "font.family": "STIXGeneral",
    "mathtext.fontset": "stix",
    "font.size": 9.5,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
}
# Left out, so that the same figure is the same file.
_METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def rendered(draw: Callable[[Figure], object], height: float, form: str = "pdf") -> bytes:
    """What `draw` puts on a figure as wide as the text, as a file's contents."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(TEXT_WIDTH, height), layout="constrained")
        draw(figure)
        buffer = io.BytesIO()
        figure.savefig(buffer, format=form, metadata=_METADATA.get(form))
    return buffer.getvalue()
