"""The limiting spectrum of the estimate of scatter, from the law of b = tau v.

Substituting tau = g(s)/gamma makes both b and its density explicit in the quadratic form s.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any, cast

import numpy as np
import sympy as sp

from ...core.errors import NotComputable
from ...core.kinks import piece
from ...core.laws import Atoms, Continuous
from ...core.matrices import sqrt
from ...core.named import unfold
from ...core.steps import Step
from ...core.variables import diagonal, gaussian_matrix
from ...core.weights import t
from ...numeric.digits import Digits, Effort, efforts
from ...numeric.enclosure.signs import establish
from ...numeric.precision import Multiprecision
from ...numeric.roots import increasing_root
from ...numeric.spectra.expression import spectrum
from ...numeric.spectra.inverse_map import InverseMapSolver
from ...numeric.spectra.maps import CompoundPoisson
from ...numeric.spectra.measure import DensityPiece, Measure
from ...numeric.spectra.spectrum import Solver, Spectrum
from .direct import DirectWeighting
from .equivalent import resolvents
from .inverse import kink_at_pole
from .leave_one_out import shrinkage_steps, weight_theory
from .maronna import MaronnaWeighting
from .scatter import ScatterMatrix
from .symbols import C, b, c, m, n, p, s, u, varrho, z
from .theory import theory
from .weighting import Weighting


def limiting_spectrum(weighting: Weighting, scatter: ScatterMatrix | None) -> Spectrum:
    steps = partial(_steps, scatter is None, bool(weighting.shrinkage))
    if scatter is not None:
        if not isinstance(weighting.texture, Atoms) and not weighting.is_flat:
            raise NotComputable(
                "with a scatter, the density is computed for a discrete texture or a weight like Tyler's only; edge() "
                "gives the end of the support"
            )
        return Spectrum(cast(Solver, _WithScatter(weighting, scatter)), steps)
    x = theory().pointwise(theory().x.definition)
    establish("x(m) is the map of a compound Poisson law", x + 1 / m - b / (1 + c * m * b), vanishes=True)
    measure, ratio, (scale, shift) = partial(_law_of_b, weighting), weighting.ratio, _affine(weighting)
    return Spectrum(InverseMapSolver(measure(50), measure, CompoundPoisson, 1 / ratio, scale * ratio, shift), steps)


def _steps(isotropic: bool, is_shrunk: bool) -> list[Step]:
    return [*shrinkage_steps(is_shrunk), *resolvents().steps, *theory(isotropic).bulk.steps]


def _affine(weighting: Weighting) -> tuple[sp.Expr, sp.Expr]:
    """The factor and the shift that take the weighted sum of the points to the estimator."""
    eigenvalue = unfold(weight_theory(True).eigenvalue).subs(varrho, weighting.shrinkage)
    return eigenvalue.diff(z), eigenvalue.subs(z, 0)


@dataclass(frozen=True)
class _WithScatter:
    """The solver of `rs.spectrum` for the weighted noise, with b and C to the digits that each run needs."""

    weighting: Weighting
    scatter: ScatterMatrix

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *arguments: getattr(self._solver(arguments[-1]), name)(*arguments)

    def _solver(self, effort: Effort) -> Solver:
        # Two runs confirm a value, so the second is the finest that a dense scatter can supply.
        if (most := self.scatter.max_digits) and effort.numbers.digits > [*efforts(most)][1].numbers.digits:
            raise NotComputable(f"a large dense scatter is diagonalised in doubles, which fixes at most {most} digits")
        return _general_solver(self.weighting, self.scatter, 50 * (1 + (effort.numbers.digits + 10) // 50))


@lru_cache(maxsize=8)
def _general_solver(weighting: Weighting, scatter: ScatterMatrix, digits: int) -> Solver:
    population, numbers, (scale, shift) = scatter.law, Multiprecision(digits + 5), _affine(weighting)
    if population is None:
        with numbers.active():
            population = _discrete(Counter(_exact(value, digits) for value in scatter.eigen(numbers)[0]))
    levels = dict(cast(list[tuple[sp.Expr, sp.Expr]], _law_of_b(weighting, digits).atoms))
    # One level alone gives a sample covariance matrix, whose inverse map is explicit.
    B = diagonal("b", n, _discrete(levels)) if len(levels) > 1 else next(iter(levels)) * sp.Identity(n)
    noise = sqrt(C) * gaussian_matrix("W", p, n)
    # Only the ratio of the sizes counts.
    ratio = weighting.ratio if weighting.ratio.is_Rational else sp.Rational(weighting.ratio.evalf(digits))
    values = {p: ratio.p, n: ratio.q, C: population}
    return spectrum(scale * noise * B * noise.T / n + shift * sp.Identity(p), values).solver


def _discrete(masses: Mapping[sp.Expr, Any]) -> Atoms:
    return Atoms(sorted(masses), [masses[value] for value in sorted(masses)], "atoms")


@lru_cache(maxsize=32)
def _law_of_b(weighting: Weighting, digits: int) -> Measure:
    numbers = Multiprecision(digits + 5)
    rounded = weighting.confirm("value of gamma", weighting.gamma, digits)
    with numbers.active():
        gamma = numbers.convert(str(rounded))
        if weighting.is_flat:
            level = weighting.v(numbers, gamma, numbers.array([1]))[0]
            return Measure(atoms=[(sp.S.One if weighting.has_free_scale else _exact(level, digits), sp.S.One)])
        if isinstance(weighting.texture, Atoms):
            points = numbers.array(weighting.texture.exact_values)
            values = [_exact(value, digits) for value in points * weighting.v(numbers, gamma, points)]
            masses: dict[sp.Expr, Any] = {}
            for value, mass in zip(values, weighting.texture.exact_probabilities, strict=True):
                masses[value] = masses.get(value, 0) + mass
            return Measure(atoms=list(masses.items()))
        if isinstance(weighting, DirectWeighting):
            return _direct(weighting, numbers)
        assert isinstance(weighting, MaronnaWeighting)
        return Measure(list(_maronna(weighting, numbers, gamma)))


def _exact(value: Any, digits: int) -> sp.Rational:
    return sp.Rational(str(Digits.rounded(value, digits)))


def _between(lower: sp.Expr, upper: sp.Expr) -> float:
    return min(float(lower + upper) / 2, 2 * float(lower) + 1)


def _direct(weighting: DirectWeighting, numbers: Multiprecision) -> Measure:
    texture = weighting.texture
    assert isinstance(texture, Continuous)
    corners = [_exact(corner.locate(numbers), numbers.digits - 3) for corner in weighting.corners]
    pieces, trimmed = [], sp.S.Zero
    for lower, upper in pairwise([texture.support[0], *corners, texture.support[1]]):
        value = t * piece(weighting.weight.formula, t, _between(lower, upper))
        if value != 0:
            pieces.append(DensityPiece(t, lower, upper, texture.pdf(t), value))
        elif not trimmed:
            nodes = weighting.nodes(Effort(numbers, 2.0))
            trimmed = _exact(nodes.rule.weights[nodes.v == 0].sum(), numbers.digits)
    return Measure(pieces, [(sp.S.Zero, trimmed)] if trimmed else [])


def _maronna(weighting: MaronnaWeighting, numbers: Multiprecision, gamma: Any) -> Iterator[DensityPiece]:
    weight, texture, ratio, formulas = weighting.weight, weighting.texture, weighting.load, weight_theory()
    assert isinstance(texture, Continuous)
    digits = numbers.digits - 3

    def form(end: sp.Expr) -> sp.Expr:
        """g^-1(gamma end)."""
        if end == sp.oo and (kink := kink_at_pole(weight, weighting.load)):
            return _exact(kink.locate(numbers), digits)
        if end == 0 or (end == sp.oo and weight.phi_sup * ratio <= 1):
            return end
        if end == sp.oo:
            return _exact(_pole_of_g(weighting, numbers), digits)
        inverse = weighting.inverse(numbers)
        inverse.solve(numbers.array([end]) * gamma)
        return _exact(inverse.s[0], digits)

    def on(formula: sp.Expr, place: float) -> sp.Expr:
        return formula.xreplace({u(s): piece(weight.formula, t, place).xreplace({t: s}), c: ratio})

    # An end is known only to so many digits. Where a formula is singular there, c or gamma takes up the rounding.
    first, last = map(form, texture.support)
    scale = _exact(gamma, digits)
    if texture.support[1] == sp.oo and last != sp.oo:
        ratio = 1 / on(s * u(s), float(last) * (1 - 1e-9)).xreplace({s: last})
    if texture.family == "beta":
        end = last if texture.power > 0 else first
        scale = on(formulas.g, float(end)).xreplace({s: end}) / texture.scale

    kinks = [_exact(kink.locate(numbers), digits) for kink in weight.kinks]
    for lower, upper in pairwise([first, *(kink for kink in kinks if first < kink < last), last]):
        g, psi = (on(formula, _between(lower, upper)) for formula in (formulas.g, formulas.psi))
        yield DensityPiece(s, lower, upper, texture.pdf(g / scale) * g.diff(s) / scale, psi / scale)


def _pole_of_g(weighting: MaronnaWeighting, numbers: Multiprecision) -> Any:
    """The s at which the load times phi(s) is 1."""

    def excess(logarithm: Any) -> tuple[Any, Any]:
        point = np.array([numbers.exp(logarithm)])
        value, slope = (weighting.weight.evaluate(numbers, point, derivative) for derivative in (0, 1))
        return numbers.log(numbers.convert(weighting.load) * point * value), 1 + point * slope / value

    return numbers.exp(increasing_root(excess, numbers.convert(0), -1e4, 1e4, numbers))
