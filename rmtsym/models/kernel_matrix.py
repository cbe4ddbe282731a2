"""rs.kernel_equivalent: the equivalent of a kernel matrix, which refuses values at which the kernel is too steep."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Self

import numpy as np
import sympy as sp

from ..core.errors import InputError
from ..core.kernel import kernel_of
from ..core.scalars import tr
from ..core.types import Expression
from ..numeric.evaluate import evaluate
from ..symbolic.kernel_matrices.entries import MEANS, Entries
from ..symbolic.kernel_matrices.equivalent import KernelEquivalent, entries_of
from ..symbolic.kernel_matrices.series import SMALL
from ..symbolic.kernel_matrices.setting import C, n, p, tau
from .next_term.population import Population
from .next_term.rule import require_small
from .next_term.spectrum import FiniteSpectrum
from .next_term.table import gauss_rule

_REMEDY = "A wider kernel is closer to its limit, and so are larger p and n in the same ratio"


class JudgedEquivalent(KernelEquivalent):
    """With a given kernel, `matrix` ends in o(1) I. That is 0 where the next terms are small, and refused elsewhere."""

    @property
    def matrix(self) -> Expression:
        entries, limit = self.entries, super().matrix
        written = sp.Tuple(entries.scalar, entries.normalised)
        if any(map(kernel_of, written.atoms(sp.Function))):
            return limit
        parameters = tuple(sp.ordered(written.free_symbols - {*SMALL, *MEANS, tau, p, n}))
        hidden = tuple(parameter for parameter in parameters if not limit.has(parameter))
        needed = self.unfold(self.variance()), p, n, *(tr(C**k) / p for k in (1, 2, 3)), *parameters
        rest = NextTerms(entries.scalar, entries.normalised, entries.centred, parameters, hidden, needed)
        return limit + rest * sp.Identity(n)


class NextTerms(sp.Symbol):
    """A symbol that finds its own value. Its `parts` are K_ij, the normalisation, the centring, the parameters, those
    of them that the limit lacks, and what must be known: the limit's variance, p, n, three moments of the spectrum of
    C, and the parameters."""

    __slots__ = ("parts",)

    def __new__(cls, *parts: Any) -> Self:
        symbol: Self = sp.Symbol.__xnew__(cls, "o(1)", real=True)
        symbol.parts = sp.Tuple(*parts)
        return symbol

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return tuple(self.parts), {}

    def _hashable_content(self) -> tuple[Any, ...]:
        return (*super()._hashable_content(), self.parts)

    def value_at(self, values: Mapping[Any, Any]) -> sp.Expr:
        *_, hidden, needed = self.parts
        given = {getattr(key, "name", key) for key in values}
        # Values that hold this symbol were judged when it was added, and have lost the hidden parameters since.
        if self.name not in given and (missing := [x for x in hidden if x.name not in given]):
            raise InputError(f"{missing[0]} has no value. The limit lacks it, but the next terms need it: add it")
        try:
            numbers = np.broadcast_arrays(*(np.asarray(x, float) for x in evaluate(list(needed), values)))
        except (InputError, TypeError):
            # A symbol of the limit is open, so no number comes of these values yet.
            return sp.S.Zero
        for point in zip(*map(np.ravel, numbers), strict=True):
            _judge(self, tuple(map(float, point)))
        return sp.S.Zero


@lru_cache(maxsize=64)
def _judge(rest: NextTerms, values: tuple[float, ...]) -> None:
    kernel, normalised, centred, parameters, *_ = rest.parts
    variance, dimension, size, *others = values
    given = dict(zip((p, n, *parameters), map(sp.Float, (dimension, size, *others[3:])), strict=True))
    levels, shares = _two_levels(*others[:3])
    classes = Population(0 * levels, (levels, levels), [max(round(size / 2), 1)] * 2, counts=dimension * shares)
    entries = kernel.xreplace(given), normalised.xreplace(given)
    finite = FiniteSpectrum(classes, (levels, dimension * shares), *entries, bool(centred), 1, _REMEDY)
    if finite.is_resolved:
        require_small(finite.bulk_changes(max(variance, 0) ** 0.5), _REMEDY)


def _two_levels(first: float, second: float, third: float) -> tuple[Any, Any]:
    """The law on two points with these moments: its larger point first, and their shares."""
    variance = second - first**2
    if variance <= 1e-9 * second:
        return np.array([first]), np.ones(1)
    scores, shares = gauss_rule(2, (third - 3 * first * variance - first**3) / variance**1.5)
    return np.maximum(first + variance**0.5 * scores[::-1], 0), shares[::-1]


def kernel_equivalent(
    kernel: Callable[[sp.MatrixExpr, sp.MatrixExpr], object],
    normalisation: Callable[..., object] | None = None,
    centred: bool = True,
    equal_norms: bool = False,
) -> KernelEquivalent:
    """The matrix of Gaussian blocks that stands for the matrix of ``kernel(x_i, x_j)``, for two Gaussian classes.

    ``normalisation(K, d_i, d_j, d)`` makes an entry from that of K and the means of its row, its column and all of K.
    The matrix is `centred`, or else its nearly constant top eigenvector is passed over.
    """
    return _derived(*entries_of(kernel, normalisation), bool(centred), bool(equal_norms))


@lru_cache(maxsize=64)
def _derived(kernel: sp.Expr, normalised: sp.Expr, centred: bool, equal_norms: bool) -> KernelEquivalent:
    return JudgedEquivalent(Entries(kernel, normalised, centred, equal_norms))
