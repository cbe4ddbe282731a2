"""The limiting spectrum of a sample covariance matrix."""

from functools import cache
from typing import Any

import sympy as sp

from ..core.errors import InputError
from ..core.law_input import as_law
from ..core.matrices import covariance, sqrt
from ..core.parse import positive, shorten
from ..core.variables import gaussian_matrix
from ..numeric.spectra.expression import StieltjesEquations
from ..numeric.spectra.spectrum import Spectrum

p, n = sp.symbols("p n", positive=True, integer=True)
C = covariance("C", p)
_EXTREME = 10**12


@cache
def _definition() -> StieltjesEquations:
    data = sqrt(C) * gaussian_matrix("Z", p, n)
    return StieltjesEquations(data * data.T / n)


class SampleCovariance(Spectrum):
    """The law of the eigenvalues of X X'/n, for p x n data whose covariance has the eigenvalue law `population`.

    `population` is a law, its text, or an array of eigenvalues. `ratio` is p/n.
    """

    def __init__(self, population: object = 1, ratio: object = None) -> None:
        if ratio is None:
            raise InputError("SampleCovariance needs a ratio, c = p/n")
        self.population = as_law(population, "population")
        self.ratio = positive(ratio, "ratio")
        if not 1 / _EXTREME <= self.ratio <= _EXTREME:
            raise InputError(f"ratio must lie between 1e-12 and 1e12, but it is {shorten(self.ratio)}")
        definition = _definition()
        super().__init__(definition.inverse_solver(self.population, {p: self.ratio, n: sp.S.One}), definition.steps)

    def __reduce__(self) -> tuple[Any, ...]:
        return SampleCovariance, (self.population, self.ratio)

    def support(self, digits: int | None = None, certify: bool = False) -> list[tuple[Any, Any]]:
        """The intervals that carry the density. With `certify`, each edge is a proved enclosure."""
        if not certify:
            return super().support(digits)
        from ..numeric.enclosure.support import enclose_support

        form = _definition().form
        assert form is not None
        inverse = form.inverse.xreplace({p: self.ratio, n: sp.S.One})
        return enclose_support(inverse, self.population, self.edge_roots, 15 if digits is None else digits)
