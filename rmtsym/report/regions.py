"""Where each method works, in the planes of the exponents of the class differences."""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser
from matplotlib.patches import Patch
from matplotlib.tri import Triangulation

from ..core.errors import InputError
from ..core.text import Prose, to_plain
from .figures import COLOURS

# Exponents in sixteenths, on which the corners of the regions fall. A kernel needs |mu|^2 and |tr dC| to be o(p).
_STEP = 16
_SHAPE = range(-4, 17)
_ACROSS = {"norm_mu": (range(-4, 8), r"$\Vert\mu\Vert$"), "trace_dC": (range(16), r"$|\mathrm{tr}\,\Delta C|$")}
# Stands for -infinity: far enough below every exponent that a contour at 0 stays at the last good point.
_NO_SIGNAL = -1000.0
_COLUMNS = 3
# The most characters on a line of a title.
_TITLE = 40
_UNDECIDED = "#F0B98D"

# For each plane, the exponent of signal/noise at the points of the grid, and then at the centres of its cells.
# It is NaN where it is undecided.
Regions = tuple[np.ndarray, ...]
# The methods that share some regions.
Panel = tuple[list[str], Regions]


def has_regions(rates: Any) -> bool:
    """Whether `rates` is an engine's result on classes that may differ in all three quantities."""
    try:
        return hasattr(rates, "snr") and rates.snr(norm_mu=0, trace_dC=0, trace_dC2=0) is not None
    except InputError:
        return False


def regions_of(rates: Any) -> Regions:
    return tuple(_plane(partial(_snr, rates, quantity), steps) for quantity, (steps, _) in _ACROSS.items())


def _snr(rates: Any, quantity: str, across: sp.Rational, shape: sp.Rational) -> float:
    if quantity == "trace_dC":
        # tr dC^2 >= (tr dC)^2/p. The points below that line repeat its values, and are painted over.
        shape = max(shape, 2 * across - _STEP)
    value = rates.snr(**{quantity: across / _STEP, "trace_dC2": shape / _STEP})
    if not isinstance(value, sp.Expr):
        # Bounds on one side of 0 still decide whether the method works.
        value = value.high if value.high < 0 else value.low if value.low > 0 else np.nan
    return float(np.maximum(float(value), _NO_SIGNAL))


def _plane(snr: Callable[[sp.Rational, sp.Rational], float], steps: range) -> np.ndarray:
    """The centre of a cell tells a corner of a region from a slanted edge. Elsewhere the four corners tell enough."""
    grid = np.array([[snr(sp.S(across), sp.S(shape)) for across in steps] for shape in _SHAPE])
    centres = []
    for row, column in np.ndindex(len(_SHAPE) - 1, len(steps) - 1):
        corners = grid[row : row + 2, column : column + 2]
        signs = np.sign(corners)
        is_plain = np.isnan(corners).any() or (signs[0] == signs[1]).all() or (signs.T[0] == signs.T[1]).all()
        centres.append(corners.mean() if is_plain else snr(steps[column] + sp.S.Half, _SHAPE[row] + sp.S.Half))
    return np.append(grid, centres)


def _triangles(steps: range) -> Triangulation:
    """Four triangles about the centre of each cell, on the points of `_plane`."""
    x, y = np.meshgrid(steps, _SHAPE)
    index = np.arange(x.size).reshape(x.shape)
    ring = [part.ravel() for part in (index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1])]
    centres = x.size + np.arange(ring[0].size)
    triangles = np.concatenate([np.column_stack([centres, ring[k - 1], ring[k]]) for k in range(4)])
    return Triangulation(np.append(x, x[:-1, :-1] + 0.5) / _STEP, np.append(y, y[:-1, :-1] + 0.5) / _STEP, triangles)


def grouped(methods: Sequence[tuple[str, Regions]]) -> list[Panel]:
    """Methods that work in the same regions share a panel."""
    groups: dict[bytes, list[tuple[str, Regions]]] = defaultdict(list)
    for method, regions in methods:
        groups[np.nan_to_num(np.sign(np.concatenate(regions)), nan=2).astype(int).tobytes()].append((method, regions))
    return [([method for method, _ in group], group[0][1]) for group in groups.values()]


def shown(regions: Regions) -> list[int]:
    """The planes that are not empty: the method works somewhere in them, below the upper edge."""
    meshes = [_triangles(steps) for steps, _ in _ACROSS.values()]
    return [k for k, (plane, mesh) in enumerate(zip(regions, meshes, strict=True)) if (plane[mesh.y < 0.95] >= 0).any()]


def height(panels: Sequence[Panel]) -> float:
    return sum(_heights(panels))


def _heights(panels: Sequence[Panel]) -> list[float]:
    """Of each row of panels with their names, and of the legend."""
    rows = [panels[start : start + _COLUMNS] for start in range(0, len(panels), _COLUMNS)]
    plane = 1.9 if len(panels) < _COLUMNS else 1.5
    return [plane + 0.14 * max(len(_names(methods)) for methods, _ in row) for row in rows] + [0.3]


def _names(methods: Sequence[str]) -> list[str]:
    """The lines of a title. Mathematics that Matplotlib cannot set is written as for a terminal."""
    lines = []
    for method in methods:
        if isinstance(method, Prose) and len(to_plain(method)) <= _TITLE:
            with suppress(ValueError):
                MathTextParser("path").parse(method)
                lines.append(str(method))
                continue
        lines += [line.replace("$", r"\$") for line in textwrap.wrap(to_plain(method), _TITLE)]
    return lines


def draw_regions(figure: Figure, panels: Sequence[Panel]) -> None:
    """For each panel its planes that are `shown`, under the names of its methods."""
    shades = [COLOURS[5], COLOURS[0]]
    heights, columns = _heights(panels), min(len(panels), _COLUMNS)
    cells = np.ravel(np.array(figure.subfigures(len(heights), columns, height_ratios=heights)))
    for index, (methods, regions) in enumerate(panels):
        row = panels[index - index % columns :][:columns]
        # Blank lines keep the planes of a row level.
        names = [""] * max(len(_names(others)) for others, _ in row) + _names(methods)
        cells[index].suptitle("\n".join(line or " " for line in names[len(_names(methods)) :]), fontsize=8.5)
        planes = [(regions[k], *list(_ACROSS.values())[k], k) for k in shown(regions)]
        widths = [len(steps) for _, steps, _, _ in planes]
        pair = cells[index].subplots(1, len(planes), sharey=True, width_ratios=widths, squeeze=False)[0]
        for axes, (plane, steps, label, is_trace) in zip(pair, planes, strict=True):
            mesh = _triangles(steps)
            # A cell with an undecided corner is left out, and shows the ground.
            axes.set_facecolor(_UNDECIDED)
            mesh.set_mask(undecided := np.isnan(plane)[mesh.triangles].any(axis=1))
            if not undecided.all():
                axes.tricontourf(mesh, plane, [2 * _NO_SIGNAL, -1e-9, 1e-9, 100], colors=["white", *shades])
                axes.tricontour(mesh, plane, [-1e-9], colors=shades[:1], linestyles="solid", linewidths=2)
            if is_trace:
                axes.fill([3 / 8, 1, 1], [-1 / 4, 1, -1 / 4], color="0.88", linewidth=0, zorder=2.4)
            axes.set(xlabel=label, xlim=(steps[0] / _STEP, steps[-1] / _STEP), ylim=(_SHAPE[0] / _STEP, 1))
            axes.set_xticks(*(([0, 0.5], ["0", "½"]) if is_trace else ([0, 0.25], ["0", "¼"])))
        pair[0].set_yticks([0, 0.5, 1], ["0", "½", "1"])
        pair[0].set(ylabel=r"$\mathrm{tr}\,\Delta C^2$")
    keys = {"non-trivial": shades[0], "perfect": shades[1], "undecided": _UNDECIDED, "no such classes": "0.88"}
    figure.legend(handles=[Patch(color=c, label=text) for text, c in keys.items()], loc="lower center", ncols=4)
