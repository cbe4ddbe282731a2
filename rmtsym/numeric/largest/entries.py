"""The upper edge and the spikes of a graph, a masked matrix, or a profile whose entries are not Gaussian."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.values import resolve
from ...symbolic.dyson.universality import entries_in
from ...symbolic.fluctuations.profiles import independent
from ...symbolic.profiles.pencil import pencil_of
from ...symbolic.rewrite.chances import Factoring
from ...symbolic.rewrite.independent import Independent, has_random_entries
from ..dyson.fixed_values import FixedValues
from ..evaluate import check_laws
from ..fluctuations.profiles.entries import EntryCumulants
from ..fluctuations.profiles.sheets import Green
from ..fluctuations.profiles.spikes import exactly
from ..fluctuations.profiles.statistic import Channels, Trace
from ..fluctuations.scalars import check_independent
from ..spectra.expression import MatrixSpectrum, StieltjesEquations
from ..spectra.profiles import ProfileSolver
from ..spikes.interface import spikes
from ..spikes.profile_outliers import ProfileOutliers
from ..spikes.quantities import Spikes
from .edge import UpperEdge
from .symmetry import MOST_VARIANCE


class _ExactSpectrum(MatrixSpectrum):
    """With the variances that the limit leaves out, which may move the edge by more than its scale."""

    @cached_property
    def exact(self) -> Independent:
        return independent([self.matrix])

    @cached_property
    def _solver(self) -> ProfileSolver:  # type: ignore[override]
        values = self._values or {}
        check_laws([self.matrix], values)
        check_independent(self.exact, values)
        return ProfileSolver(self.exact, resolve(self.matrix, values))

    @property
    def solved(self) -> StieltjesEquations:
        return self._derivation


class EntryEdge(UpperEdge):
    """That of the matrix of `bulk`, whose entries have cumulants of their own."""

    _spectrum: _ExactSpectrum
    is_biased = True

    def __init__(self, bulk: MatrixSpectrum, values: Mapping[Any, Any]) -> None:
        super().__init__(_ExactSpectrum(StieltjesEquations(bulk.matrix), values), values)
        self._cumulants = EntryCumulants(FixedValues(self._given, DOUBLES), self._spectrum.exact.letters)
        self._check_variance()

    def _in_independent_entries(self) -> sp.MatrixExpr:
        return self._spectrum.exact.plain[0]

    def _trace(self, z: float) -> Trace:
        state = self._spectrum._solver.state(z, whole=True)
        return Trace(Green(state, self._spectrum.exact.plain[0], self._cumulants), Channels())

    def _biases(self, points: np.ndarray) -> Any:
        with DOUBLES.active():
            return np.array([self._trace(z).bias() for z in points])

    def _check_variance(self) -> None:
        """The number of ones in a graph is random, and moves the whole edge by a normal variable.

        A shift by x scales adds -x/(2 sqrt(s) scale) to the trace of the resolvent at s scales from the edge. So the
        variance of x shows in what the higher cumulants add to the variance of that trace.
        """
        (place, scale), distance = self._origin, 1e-4
        with DOUBLES.active():
            trace = self._trace(place + distance * scale)
            variance = 4 * distance * scale**2 * np.real(trace.beyond_pairs(trace))
        if not variance < MOST_VARIANCE:
            raise NotComputable(
                "the largest eigenvalue has no Tracy-Widom law at these sizes: the entries are so sparse, or their "
                f"tails so heavy, that the whole edge moves by a normal variable of {variance**0.5:.2g} scales. Take "
                "larger sizes or a larger chance, or simulate it with rs.draw"
            )


def has_other_entries(bulk: MatrixSpectrum) -> bool:
    """Whether the matrix is taken by entries, and is not just a profile of Gaussian ones."""
    is_gaussian = bulk.solved.rewriting.is_exact and not any(entries_in(bulk.matrix))
    return has_random_entries(bulk.matrix) and not is_gaussian


def profile_spikes(matrix: sp.MatrixExpr, values: Mapping[Any, Any]) -> tuple[Spikes | None, ProfileOutliers | None]:
    """None unless there is a term of finite rank: as written, or as the mean of a graph."""
    exact = independent([matrix])
    factoring = Factoring(exact.plain, exact.sizes.chances, exact.sizes.scale.finite)
    if not pencil_of(sp.Inverse(factoring(exact.plain[0])), factoring.finite).small:
        return None, None
    check_independent(exact, values)
    return spikes(matrix), ProfileOutliers(exactly(matrix)[1], values)
