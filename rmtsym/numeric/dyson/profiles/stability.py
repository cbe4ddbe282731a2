"""The test that only the true root of a profile's equation passes: H -> G E[X H X*] G* has a radius below 1.

That operator T keeps the cone of positive matrices. So its radius is below 1 just when y = s + T y has a positive
solution for a positive s, and one linear system stands in for its eigenvalues.
"""

from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ....core.arithmetic import DOUBLES
from ....core.entrywise import Hadamard
from ....core.fields import conjugate
from ....symbolic.profiles.pencil import Edge, Port
from ....symbolic.rewrite.terms import Noise
from ..fixed_values import by_entries, conjugated
from ..operands import Operand
from .profile import Profile
from .system import RING, State
from .transfer import Transfer, split

# Subspace iteration: its vectors, and its steps.
_MODES, _STEPS = 48, 60


class _Output(NamedTuple):
    """Where a noise ends, and its amplitudes. T has one vector for each two of these that the same noise has."""

    end: Port
    amplitudes: tuple[sp.MatrixExpr, ...]
    rows: sp.Expr


Couple = tuple[_Output, _Output]


class _Layout(NamedTuple):
    """The outputs of each noise in one of its forms; and for each couple, its profile and its weight at two starts."""

    forms: list[tuple[_Output, ...]]
    profiles: dict[Couple, sp.MatrixExpr | None]
    weights: dict[tuple[Couple, Port, Port], list[tuple[sp.Expr, sp.Expr]]]
    is_conjugated: bool


@lru_cache(maxsize=256)
def _layout(loop: tuple[Edge, ...], is_conjugated: bool = True) -> _Layout:
    """Unless `is_conjugated`, it is that of H -> G E[X H X'] G', with plain transposes."""

    def output(edge: Edge) -> _Output:
        return _Output(edge.end, edge.noise.amplitudes, edge.start.factor.cols)

    forms = sp.sift(loop, lambda edge: edge.noise[:3]).values()
    layout = _Layout(
        list(dict.fromkeys(tuple(dict.fromkeys(map(output, form))) for form in forms)), {}, {}, is_conjugated
    )
    if is_conjugated:
        pairs = [pair for form in forms for pair in product(form, repeat=2)]
    else:
        pairs = [(e, f) for e, f in product(loop, repeat=2) if e.noise.pairs_with(_transposed(f.noise))]
    for e, f in pairs:
        others = map(conjugate, f.noise.amplitudes) if is_conjugated else f.noise.amplitudes
        couple, factors = (output(e), output(f)), [*e.noise.amplitudes, *others]
        layout.profiles[couple] = Hadamard(*factors) if factors else None
        layout.weights.setdefault((couple, e.start, f.start), []).append((e.weight, f.weight))
    return layout


def _transposed(noise: Noise) -> Noise:
    return noise._replace(transposed=not noise.transposed)


def margin(state: State, bound: np.ndarray) -> np.ndarray:
    """For each row, about how far the radius of T lies below its `bound`; NaN if it does not."""
    found = (_margin(state, _layout(tuple(loop)), bound) for loop in state.system.pencil.loops)
    return np.min([np.ones(len(bound)), *found], axis=0)


class Modes(NamedTuple):
    """The `leading` eigenvalues of a map, with their multiplicities; and about the sum of x + x^2 over the `rest`."""

    leading: np.ndarray
    rest: float = 0.0


def modes(state: State, is_conjugated: bool) -> Modes:
    """Those of T at one point, or of the same map with plain transposes."""
    layouts = (_layout(tuple(loop), is_conjugated) for loop in state.system.pencil.loops)
    found = [Modes(np.zeros(1)), *(_modes(state, layout) for layout in layouts if layout.profiles)]
    return Modes(np.concatenate([each.leading for each in found]), sum(each.rest for each in found))


def _modes(state: State, layout: _Layout) -> Modes:
    """By subspace iteration; and for the rest, by Hutchinson's estimate of a trace."""
    profiles, kernels = _profiles(state, layout), _kernels(state, layout, np.ones(1))
    transfer, size = Transfer(profiles, kernels), sum(each.size for each in profiles)
    gains = {place: kernel._replace(array=abs(kernel.array)) for place, kernel in kernels.items()}
    # The parts have different units, which the first images show.
    image = units = np.ones((1, 1, size))
    for _ in profiles:
        image = Transfer([each.moduli for each in profiles], gains)(image)
        units = units + image

    def mapped(vectors: np.ndarray) -> np.ndarray:
        return np.asarray(transfer(vectors * units) / units)[0]

    def outside(vectors: np.ndarray) -> np.ndarray:
        return np.asarray(vectors - vectors @ basis.conj().T @ basis)

    images, probes = np.random.default_rng(0).normal(size=(2, min(size, _MODES), size))
    for _ in range(_STEPS if size > _MODES else 1):
        basis = np.linalg.qr(images.T)[0].T
        images = mapped(basis)
    once = outside(mapped(outside(probes)))
    rest = (probes * (once + outside(mapped(once)))).sum(axis=1).mean()
    return Modes(np.linalg.eigvals(images @ basis.conj().T), float(rest.real))


def _profiles(state: State, layout: _Layout) -> list[Profile]:
    return [state.system.profile(x, e.rows, e.end.factor.rows) for (e, _), x in layout.profiles.items()]


def _margin(state: State, layout: _Layout, bound: np.ndarray) -> np.ndarray:
    couples, profiles = list(layout.profiles), _profiles(state, layout)
    transfer = Transfer(profiles, _kernels(state, layout, bound))

    # A source in proportion to the leading eigenvector makes the entries of the solution alike.
    own = np.repeat([e == f for e, f in couples], [each.size for each in profiles])
    source = np.tile(np.concatenate([each.bounds for each in profiles]) * own, (len(bound), 1, 1))
    once = abs(transfer(source)) * own
    source = np.where(own, np.maximum((source + once + abs(transfer(once)) * own)[:, 0], 1e-100), 0)
    sizes = dict(zip(couples, (part.max(axis=1) for part in split(profiles, source)), strict=True))
    means = np.column_stack([np.sqrt(sizes[e, e] * sizes[f, f]) for e, f in couples])
    scales = np.where(own, source, np.repeat(means, [each.size for each in profiles], axis=1))
    solution = transfer.solve(source, scales, 0.05 / np.sqrt(own.size), DOUBLES)

    def by_couple(vectors: Any) -> dict[Couple, Any]:
        parts = zip(couples, profiles, split(profiles, vectors), strict=True)
        return {couple: profile.spread(part) for couple, profile, part in parts}

    parts, sources, extremes = by_couple(solution), by_couple(source), []
    for form in layout.forms:
        rows = [[parts[e, f] / np.sqrt(sources[e, e] * sources[f, f]) for f in form] for e in form]
        matrices = np.nan_to_num(np.moveaxis(np.array(rows), (0, 1), (2, 3)), nan=0, posinf=0, neginf=0)
        extremes.append((matrices.real if len(form) == 1 else np.linalg.eigvalsh(matrices)).reshape(len(bound), -1))
    found = np.concatenate(extremes, axis=1)
    return np.where(found.min(axis=1) > 0.5, 1 / found.max(axis=1), np.nan)


def _kernels(state: State, layout: _Layout, bound: np.ndarray) -> dict[tuple[int, int], Operand]:
    scalar, places = state.system.values.scalar, {couple: k for k, couple in enumerate(layout.profiles)}
    kernels, ends = dict[tuple[int, int], Operand](), sp.sift(places, lambda couple: (couple[0].end, couple[1].end))
    for (couple, start, other_start), pairs in layout.weights.items():
        weight = sum(scalar(a) * (scalar(b).conjugate() if layout.is_conjugated else scalar(b)) for a, b in pairs)
        weight = weight / bound
        for (end, other_end), couples in ends.items():
            if (first := state.between(end, start)) and (second := state.between(other_end, other_start)):
                array, diagonal = by_entries(first, conjugated(second) if layout.is_conjugated else second)
                array = array.real if first is second and layout.is_conjugated else array
                kernel = Operand(weight.reshape(-1, *[1] * (2 - diagonal)) * array, diagonal)
                for each in couples:
                    RING.add(kernels, (places[each], places[couple]), kernel)
    return kernels
