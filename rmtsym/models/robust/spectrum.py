"""The limiting spectrum of the estimate of scatter, from the law of b = tau v.

Substituting tau = g(s)/gamma makes both b and its density explicit in the quadratic form s.
"""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import NotComputable
from ...core.kinks import piece
from ...core.laws import Atoms, Continuous
from ...core.steps import Step
from ...core.weights import t
from ...numeric.digits import Digits, Effort
from ...numeric.enclosure.signs import establish
from ...numeric.precision import Multiprecision
from ...numeric.roots import increasing_root
from ...numeric.spectra.inverse_map import compound_poisson
from ...numeric.spectra.measure import DensityPiece, Measure
from ...numeric.spectra.spectrum import Spectrum
from .direct import DirectWeighting
from .equivalent import resolvents
from .leave_one_out import weight_theory
from .maronna import Inverse, MaronnaWeighting
from .scatter import ScatterMatrix
from .symbols import b, c, m, s, u
from .theory import theory
from .weighting import Weighting


def limiting_spectrum(weighting: Weighting, scatter: ScatterMatrix | None) -> Spectrum:
    if scatter is not None:
        raise NotComputable(
            "the density is computed for C = I only; with a scatter, edge() gives the end of the support"
        )
    x = theory().pointwise(theory().x.definition)
    establish("x(m) is the map of a compound Poisson law", x + 1 / m - b / (1 + c * m * b), vanishes=True)
    return compound_poisson(partial(_law_of_b, weighting), weighting.ratio, _steps)


def _steps() -> list[Step]:
    return [*resolvents().steps, *theory().bulk.steps]


@lru_cache(maxsize=32)
def _law_of_b(weighting: Weighting, digits: int) -> Measure:
    numbers = Multiprecision(digits + 5)
    rounded = weighting.confirm("value of gamma", weighting.gamma, digits)
    with numbers.active():
        gamma = numbers.convert(str(rounded))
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
        if weighting.weight.is_tyler:
            return Measure(atoms=[(sp.S.One, sp.S.One)])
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
    weight, texture, ratio, formulas = weighting.weight, weighting.texture, weighting.ratio, weight_theory()
    assert isinstance(texture, Continuous)
    digits = numbers.digits - 3

    def form(end: sp.Expr) -> sp.Expr:
        """g^-1(gamma end)."""
        if end == 0 or (end == sp.oo and weight.phi_sup * ratio <= 1):
            return end
        if end == sp.oo:
            return _exact(_pole_of_g(weighting, numbers), digits)
        inverse = Inverse(weight, ratio, numbers)
        inverse.solve(numbers.array([end]) * gamma)
        return _exact(inverse.s[0], digits)

    def on(formula: sp.Expr, place: float) -> sp.Expr:
        return formula.xreplace({u(s): piece(weight.formula, t, place).xreplace({t: s}), c: ratio})

    # An end is known only to so many digits. Where a formula is singular there, c or gamma takes up the rounding.
    first, last = map(form, texture.support)
    scale = _exact(gamma, digits)
    if texture.support[1] == sp.oo and last != sp.oo:
        ratio = 1 / on(s * u(s), float(last)).xreplace({s: last})
    if texture.family == "beta":
        end = last if texture.power > 0 else first
        scale = on(formulas.g, float(end)).xreplace({s: end}) / texture.scale

    kinks = [_exact(kink.locate(numbers), digits) for kink in weight.kinks]
    for lower, upper in pairwise([first, *(kink for kink in kinks if first < kink < last), last]):
        g, psi = (on(formula, _between(lower, upper)) for formula in (formulas.g, formulas.psi))
        yield DensityPiece(s, lower, upper, texture.pdf(g / scale) * g.diff(s) / scale, psi / scale)


def _pole_of_g(weighting: MaronnaWeighting, numbers: Multiprecision) -> Any:
    """The s at which c phi(s) = 1."""

    def excess(logarithm: Any) -> tuple[Any, Any]:
        point = np.array([numbers.exp(logarithm)])
        value, slope = (weighting.weight.evaluate(numbers, point, derivative) for derivative in (0, 1))
        return numbers.log(numbers.convert(weighting.ratio) * point * value), 1 + point * slope / value

    return numbers.exp(increasing_root(excess, numbers.convert(0), -1e4, 1e4, numbers))
