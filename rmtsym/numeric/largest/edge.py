"""The Tracy-Widom centre and scale at the upper edge of a spectrum, where the edge is shown to be regular."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.checks import is_random, nodes
from ...core.ensembles import Columns, Diagonal, Gram, ensemble_of
from ...core.errors import NotComputable
from ...core.independent import Entries
from ...core.parse import shorten
from ...core.scalars import LogDet, ScalarNode, Tr
from ...core.values import resolve
from ...symbolic.dyson.sizes import finite_sizes
from ...symbolic.dyson.structure import Structure
from ...symbolic.dyson.thin import has_thin
from ...symbolic.dyson.universality import check_extremes
from ...symbolic.rewrite.entrywise import Rewriting
from ..digits import IN_DOUBLES, Effort
from ..fluctuations.pointwise import Pointwise
from ..quadrature import rule
from ..spectra.expression import MatrixSpectrum
from ..spectra.inverse_map import InverseMapSolver
from ..spectra.maps import CompoundPoisson
from ..spectra.push_forward import PushForward
from ..spectra.spectrum import Solver, SquareRootEdge
from .symmetry import symmetry_class

# In scales, to a pole of the equations. A Gaussian ensemble of size k has k^(2/3), and a spike at its threshold 1.25.
_LEAST_REACH = 1.5
# The mass next to the edge, over that of its square root. A lone eigenvalue gives 0.6, and two edges at one place 2.
_LEAST_MASS, _MOST_MASS = 0.7, 1.5
_MOST_LARGE_ENTRIES = 0.02  # in a draw, on average
_SIMULATE = "rs.draw simulates the matrix"


class UpperEdge:
    """The top of `spectrum`, which has these `values`."""

    def __init__(self, spectrum: MatrixSpectrum, values: Mapping[Any, Any]) -> None:
        matrix, self._spectrum = spectrum.matrix, spectrum
        _check_sources(self._in_independent_entries())
        given = resolve(matrix, values)
        if not Structure(given).has_real_spectrum(matrix):
            raise NotComputable(
                "a law for the largest eigenvalue needs a matrix that is Hermitian, or a positive matrix times a "
                f"Hermitian one; {_SIMULATE}"
            )
        self.rows = given.size(matrix.rows)
        self.entries = [law for node in nodes(spectrum.solved.bulk) if isinstance(law := ensemble_of(node), Entries)]
        for law in self.entries:
            _check_tails(law, given.size(law.rows) * given.size(law.cols))
        with DOUBLES.active():
            self._check_top()
            edge = self._fold(spectrum.solver, IN_DOUBLES)
            self.place, self.scale = float(edge.place), float(self._scale(edge, IN_DOUBLES))
        origin = edge.origin or edge
        signed_scale = np.cbrt(origin.bend / self.rows**2)
        self._origin, self._given = (origin.place, signed_scale), given
        solver = spectrum.solver.base if isinstance(spectrum.solver, PushForward) else spectrum.solver
        self.beta = symmetry_class(spectrum.solved, solver, given, *self._origin)
        if not self._wishart_sizes:
            self._check_room(origin.has_pole(_LEAST_REACH * abs(signed_scale)))

    def _in_independent_entries(self) -> sp.MatrixExpr:
        return Rewriting([self._spectrum.matrix]).plain[0]

    def centre_and_scale(self, effort: Effort) -> tuple[Any, Any]:
        edge = self._fold(self._halved() if self.is_halved else self._spectrum.solver, effort)
        return edge.place, self._scale(edge, effort)

    def shift_from_bias(self) -> float:
        """In scales. At s scales from the edge, the bias of the trace of the resolvent is (A/s + B/sqrt(s))/scale.

        Tracy and Widom's law accounts for A, and a shift of the edge gives B = -shift/2.
        """
        (place, scale), roots = self._origin, np.arange(1, 6) / 100
        return float(-2 * np.polyfit(roots, scale * roots**2 * self._biases(place + scale * roots**2).real, 4)[-2])

    def _biases(self, points: np.ndarray) -> Any:
        solved = self._spectrum.solved
        trace = Tr(sp.Inverse(solved.bulk - solved.z * sp.Identity(solved.bulk.rows)))
        return Pointwise([trace], solved.z).bias(0, self._given, points)

    @property
    def is_biased(self) -> bool:
        """Whether the entries are other than Gaussian ones with the same variances."""
        return bool(self.entries)

    @property
    def is_halved(self) -> bool:
        """Whether this is a real white Wishart matrix, whose two sizes each count 1/2 less."""
        laws = [law for node in nodes(self._spectrum.solved.bulk) if (law := ensemble_of(node))]
        return self.beta == 1 and bool(self._wishart_sizes) and all(isinstance(law, Columns | Gram) for law in laws)

    @cached_property
    def _wishart_sizes(self) -> tuple[sp.Expr, sp.Expr] | None:
        """The two sizes, if the law is Marchenko and Pastur's and this is its outer edge."""
        solver = self._spectrum.solver
        if not isinstance(solver, InverseMapSolver) or solver.kind is not CompoundPoisson or solver.measure.pieces:
            return None
        points = solver.measure.blocks(DOUBLES)[0] * float(solver.scale)
        sizes = self.rows * solver.share * solver.parameter, self.rows * solver.share
        return sizes if points.min() == points.max() > 0 and min(sizes) >= 2 else None

    def _halved(self) -> Solver:
        solver = self._spectrum.solver
        assert isinstance(solver, InverseMapSolver) and self._wishart_sizes
        first, second = (1 - 1 / (2 * size) for size in self._wishart_sizes)
        changed = {"parameter": first / second, "scale": second, "share": second}
        changed = {name: getattr(solver, name) * factor for name, factor in changed.items()}
        return replace(solver, **changed, _curves={}, _supports={})

    def _scale(self, edge: SquareRootEdge, effort: Effort) -> Any:
        return effort.numbers.exp(effort.numbers.log(abs(edge.bend) / self.rows**2) / 3)

    def _fold(self, solver: Solver, effort: Effort) -> SquareRootEdge:
        if not (edge := solver.square_root(-1, effort)):
            raise _irregular("it is a hard edge, or the end of a law, and the density there is no square root")
        return edge

    def _check_top(self) -> None:
        top = max((upper for _, upper in self._spectrum.support()), default=-np.inf)
        if top == np.inf:
            raise _irregular("the spectrum is unbounded")
        if atoms := [place for place, _ in self._spectrum.atoms() if place >= top]:
            raise _irregular(f"the largest eigenvalues form an atom at {max(atoms):.7g}")

    def _check_room(self, has_pole: bool) -> None:
        """A limit has room for its square root. At given sizes a pole, a gap or a second edge may be too near."""
        distances = np.array([2.0, 4.0])
        counts = self.rows * (1 - self._spectrum.cdf(self.place - distances * self.scale))
        near, far = counts / (2 * distances**1.5 / (3 * math.pi))
        if has_pole or far < _LEAST_MASS:
            raise NotComputable(
                "the upper edge is not regular at these sizes: only a few eigenvalues shape it. If they are spikes "
                "of a fixed matrix, write them with vectors, as in I + v*v.T; otherwise take larger sizes, or simulate "
                "it with rs.draw"
            )
        if near > _MOST_MASS:
            raise _irregular("at these sizes a second edge or an atom lies within two scales of it")


def _check_sources(matrix: sp.MatrixExpr) -> None:
    """Refuses what moves the edge by more than its scale."""
    finite = finite_sizes([matrix]) - {matrix.rows}
    check_extremes(matrix, finite)
    for node in filter(is_random, nodes(matrix)):
        law = ensemble_of(node)
        is_drawn = isinstance(law, Diagonal) and law.law.support[0] != law.law.support[1]
        is_form = isinstance(node, ScalarNode) and (not isinstance(node, Tr | LogDet) or has_thin(node, finite))
        if is_drawn or is_form:
            raise NotComputable(
                f"{shorten(node)} moves the edge by about p^(-1/2), which hides the Tracy-Widom scale p^(-2/3). "
                f"Put a fixed {'matrix' if is_drawn else 'number'} in its place, for the law given its value"
            )


def _check_tails(entries: Entries, count: int) -> None:
    """An entry is a term of rank one, which gives a spike once it exceeds the fourth root of their `count`."""
    if entries.law is None:
        return
    law = rule(entries.law, DOUBLES, fineness=8)
    squares = (law.points - law.points @ law.weights) ** 2
    parts = 2 if entries.field == "complex" else 1
    large = parts * count * law.weights[squares > parts * count**0.5 * (squares @ law.weights)].sum()
    if large > _MOST_LARGE_ENTRIES:
        raise NotComputable(
            f"at these sizes a single entry from {entries.law} sets the largest eigenvalue in about "
            f"{-math.expm1(-large):.0%} of draws, so it has no Tracy-Widom law; {_SIMULATE}"
        )


def _irregular(reason: str) -> NotComputable:
    return NotComputable(f"the upper edge is not regular, so it has no Tracy-Widom law: {reason}; {_SIMULATE}")
