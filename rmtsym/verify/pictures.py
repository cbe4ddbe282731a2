"""The two usual pictures of theory over simulation, each in one call. Nothing is computed until a report draws them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from ..core.errors import InputError, NotComputable
from ..core.latex import latex
from ..core.text import Prose, prose_source
from .checks.sentences import describe_values
from .checks.witness import Checked
from .claims import Exact, Limiting, Point, arguments, value_at
from .content import Figure
from .document import Document
from .replicates import numbers, reader

_HEIGHT = 2.3
_MOST_BINS = 60


def curve(
    self: Document,
    claims: Any,
    parameter: str,
    grid: Any,
    ylabel: str | Sequence[str] = "",
    *,
    legend: Sequence[str] = (),
    xlabel: str | None = None,
    caption: str = "",
    size: int | None = None,
    points: int = 10,
    calls: int = 4,
    yscale: str = "linear",
    name: str | None = None,
) -> None:
    """A figure of the formulas of `claims` as `parameter` runs over `grid`, with the means of their simulators.

    `claims` is an exact or limit claim, what a ``check_`` method returns, or a list of these. `parameter` is a key of
    their ``at``. Each component of each formula is a line, and `legend` names the lines. A list as `ylabel` shares them
    out between that many panels, in order. Each simulator is called `calls` times at each of `points` values, and that
    of a limit with p = `size`, by default its second largest. A geometric grid gets a logarithmic axis.
    """
    chosen, values = list(_flattened(claims)), np.asarray(grid)
    ylabels = [ylabel] if isinstance(ylabel, str) else list(ylabel)
    if not chosen or any(parameter not in claim.at for claim in chosen):
        raise InputError(f"curve: {parameter!r} must be a key of at= in each claim, and there must be a claim")
    if values.ndim != 1 or len(values) < 2 or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise InputError("curve: the grid must be a list of two or more real numbers")
    if min(points, calls, len(ylabels)) < 1:
        raise InputError("curve: points, calls and the number of panels must be at least 1")
    bases = [{**c.at, "p": size or c.sizes[-2]} if isinstance(c, Limiting) else c.at for c in chosen]
    marked = values[np.unique(np.linspace(0, len(values) - 1, points).round().astype(int))]
    place = describe_values(self, {key: value for key, value in bases[0].items() if key != parameter})
    key = "Lines are the formulas, and points are simulated means with two standard errors"
    caption = prose_source(caption) + f" {key}{f', at {place}' if place else ''}."

    @self.figure(name or _free_name(self, "curve"), Prose(caption.strip()), _HEIGHT)
    def draw(figure: Any, rng: np.random.Generator) -> None:
        lines = [_formula(claim, base, parameter, values) for claim, base in zip(chosen, bases, strict=True)]
        widths, count = [len(each) for each in lines], sum(map(len, lines))
        if count % len(ylabels) or len(legend) not in (0, count // len(ylabels)):
            raise InputError(
                f"curve: {count} lines do not fit {len(ylabels)} panel(s) with {len(legend)} names in the legend"
            )
        places = [[{**base, parameter: x} for base in bases] for x in marked.tolist()]
        means, errors = np.transpose([_simulated(chosen, each, widths, calls, rng) for each in places], (2, 1, 0))
        panels = figure.subplots(1, len(ylabels), squeeze=False)[0]
        for k, line in enumerate(np.concatenate(lines)):
            panel, shade = divmod(k, count // len(ylabels))
            panels[panel].plot(values, line, color=f"C{shade}", label=legend[shade] if legend else None)
            panels[panel].errorbar(marked, means[k], 2 * errors[k], fmt="o", color=f"C{shade}", elinewidth=0.7)
        for axes, label in zip(panels, ylabels, strict=True):
            axes.set(xlabel=xlabel or _axis_label(parameter), ylabel=label, xscale=_scale(values), yscale=yscale)
        if legend:
            panels[0].legend()


def histogram(
    self: Document,
    simulate: Callable[..., Any],
    law: Any,
    xlabel: str = "eigenvalue",
    *,
    caption: str = "",
    at: Point | None = None,
    count: int = 2000,
    name: str | None = None,
) -> None:
    """A figure of the density of `law` over a histogram of at least `count` numbers from ``simulate(rng, **at)``.

    `law` is a limiting spectrum, anything with a ``pdf``, or a density as a function. For several, give a dict from
    their names to the laws, and let `simulate` return a dict with these keys, or one column for each law.
    """
    laws, point = law if isinstance(law, Mapping) else {"": law}, at or {}
    if not laws or not all(callable(each) or hasattr(each, "pdf") or hasattr(each, "plot") for each in laws.values()):
        raise InputError("histogram: a law is a limiting spectrum, something with a pdf, or a density as a function")
    place = describe_values(self, point)
    caption = (
        prose_source(caption) + f" The density is drawn over a simulated histogram{f', at {place}' if place else ''}."
    )

    @self.figure(name or _free_name(self, "histogram"), Prose(caption.strip()), _HEIGHT)
    def draw(figure: Any, rng: np.random.Generator) -> None:
        drawn: list[list[np.ndarray]] = []
        while not drawn or len(drawn) * drawn[0][0].size < count:
            found = simulate(rng=rng, **arguments(simulate, point))
            columns = map(found.get, laws) if isinstance(found, Mapping) else np.reshape(found, (-1, len(laws))).T
            drawn.append([numbers(column, "the simulator").ravel() for column in columns])
        axes, samples = figure.subplots(), [np.concatenate(column) for column in zip(*drawn, strict=True)]
        if hasattr(law, "plot"):
            law.plot(axes, samples[0])
        else:
            _densities(axes, laws, samples)
        axes.set(xlabel=xlabel, ylabel="density")


def _densities(axes: Any, laws: Mapping[str, Any], samples: Sequence[np.ndarray]) -> None:
    low, high = np.quantile(np.concatenate(samples), [0.001, 0.999])
    x = np.linspace(low - (high - low) / 20, high + (high - low) / 20, 200)
    bins = np.linspace(x[0], x[-1], min(_MOST_BINS, 10 + int(np.sqrt(sum(map(len, samples))) / 2)))
    for k, ((label, law), sample) in enumerate(zip(laws.items(), samples, strict=True)):
        heights = np.histogram(sample, bins)[0] / (len(sample) * np.diff(bins))
        axes.stairs(heights, bins, fill=True, color=f"C{k}", alpha=0.27, label=None if label else "simulated")
        density = getattr(law, "pdf", None) or getattr(law, "density", law)
        axes.plot(x, density(x), color=f"C{k}", label=label or "theory")
    axes.legend()


def _flattened(claims: Any) -> Iterator[Exact]:
    if isinstance(claims, Exact):
        yield claims
    elif isinstance(claims, list | tuple):
        for each in claims.claims if isinstance(claims, Checked) else claims:
            yield from _flattened(each)
    else:
        raise InputError(f"curve takes claims that have a simulator, not {type(claims).__name__}")


def _formula(claim: Exact, base: Point, parameter: str, grid: np.ndarray) -> np.ndarray:
    """One row for each component. A line breaks off where an engine refuses, as at an interpolation threshold."""
    found, refusal = {}, None
    for k, x in enumerate(grid.tolist()):
        try:
            found[k] = np.asarray(value_at(claim.predict, {**base, parameter: x}), dtype=float).ravel()
        except NotComputable as error:
            refusal = error
    if refusal and not found:
        raise refusal
    gap = np.full_like(next(iter(found.values())), np.nan)
    return np.transpose([found.get(k, gap) for k in range(len(grid))])


def _simulated(
    claims: Sequence[Exact], places: Sequence[Point], widths: Sequence[int], calls: int, rng: np.random.Generator
) -> list[tuple[float, float]]:
    """The mean and the standard error of each component. Claims with one simulator share its draws."""
    found: list[tuple[float, float]] = []
    shared = {}
    for claim, place, width in zip(claims, places, widths, strict=True):
        given = arguments(claim.simulate, place)
        if (key := (claim.simulate, repr(given))) not in shared:
            shared[key] = [claim.simulate(rng=rng, **given) for _ in range(calls)]
        rows = np.concatenate([_replicates(draw, claim, place, width) for draw in shared[key]])
        errors = rows.std(axis=0) / np.sqrt(max(len(rows) - 1, 1))
        found += zip(rows.mean(axis=0), errors, strict=True)
    return found


def _replicates(draw: Any, claim: Exact, place: Point, width: int) -> np.ndarray:
    return numbers(reader(claim.observe, "observe", place)(draw), "the simulator").reshape(-1, width)


def _scale(grid: np.ndarray) -> str:
    geometric = len(grid) > 2 and grid.min() > 0 and np.allclose(grid[1:] / grid[:-1], grid[1] / grid[0])
    return "log" if geometric else "linear"


def _axis_label(parameter: str) -> str:
    """A letter is set as mathematics, and a word as text."""
    source, stem = latex(sp.Symbol(parameter)), parameter.partition("_")[0]
    return f"${source}$" if len(stem) == 1 or source.startswith(rf"\{stem}") else parameter


def _free_name(document: Document, stem: str) -> str:
    taken = sum(isinstance(block, Figure) and block.name.partition("-")[0] == stem for block in document.blocks)
    return f"{stem}-{taken + 1}" if taken else stem
