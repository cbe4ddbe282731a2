"""Finds out whether the Dyson equation of a resolvent can be solved for z, and which known kind of map that gives.

Where one matrix or law with eigenvalue t enters, and only through 1/(t - w), every trace is linear in G = E[1/(t - w)].
Then z and the Stieltjes transform are sought as rational functions of w and G.
"""

from dataclasses import dataclass
from itertools import permutations
from typing import Literal

import sympy as sp

from ..core.latex import latex
from ..core.law_input import as_law
from ..core.laws import Atoms, Law
from ..core.matrices import Hermitian
from ..core.mean import Mean
from ..core.steps import Step, equation
from ..core.text import Prose
from ..core.typical import is_fixed_by_entries
from .algebra.coefficients import Coefficient
from .algebra.words import Word
from .dyson.inequalities import roots
from .dyson.letters import Average, Fixed, Poly, Resolvent, Trace
from .dyson.limit import Limit

_t, _w, _G = sp.Dummy("t"), sp.Dummy("w"), sp.Dummy("G")


@dataclass(frozen=True)
class InverseForm:
    """With t the eigenvalue of `source` times `scale`, z - `shift` is w + parameter E[1/(w - t)] for the kind
    "semicircular", and w + parameter E[t w/(w - t)] for "poisson". The law of the latter has the weight `share`."""

    kind: Literal["semicircular", "poisson"]
    source: sp.MatrixExpr | Law
    parameter: sp.Expr
    scale: sp.Expr
    shift: sp.Expr
    share: sp.Expr

    @property
    def inverse(self) -> sp.Expr:
        """z as a function of w, with a mean over t."""
        t, w = sp.symbols("t w")
        numerator = 1 if self.kind == "semicircular" else self.scale * t * w
        return self.shift + w + self.parameter * Mean(numerator / (w - self.scale * t), t)

    @property
    def point(self) -> sp.Expr | None:
        """The eigenvalue of `source`, if it has only one."""
        return self.source.exact_values[0] if isinstance(self.source, Atoms) and len(self.source) == 1 else None

    def maps(self) -> list[sp.Equality]:
        """z, and the Stieltjes transform m, in terms of w."""
        t, w, z, m = sp.symbols("t w z m")
        inverse, transform = self.inverse, Mean(1 / (self.scale * t - w), t)
        if self.kind == "poisson":
            transform = -self.share / w + _normal(self.share - 1) / (z - self.shift)
        if self.point is not None:
            inverse, transform = (e.replace(Mean, lambda f, *_: f.subs(t, self.point)) for e in (inverse, transform))
        return [equation(z, inverse), equation(m, transform)]

    def closed_form(self) -> list[sp.Equality]:
        """The edges, the density and the mass of the atom, if z(w) has one pole and so is a quadratic equation in w."""
        if self.point is None:
            return []
        w, z, x = sp.symbols("w z x")
        inverse, transform = (line.rhs for line in self.maps())
        pole = self.scale * self.point
        residue = _normal(inverse * (w - pole)).xreplace({w: pole})
        # z(w) = w + centre - pole + residue/(w - pole) turns at w = pole +- sqrt(residue).
        centre = _normal(inverse - residue / (w - pole) - w + pole - self.shift)
        edges = [centre + sign * 2 * sp.sqrt(sp.factor(residue)) for sign in (-1, 1)]
        if pole.is_positive and not _normal((other := _normal(centre - pole)) * pole - residue):
            edges = [sp.factor_terms((sp.sqrt(other) + sign * sp.sqrt(pole)) ** 2) for sign in (-1, 1)]
        # Between the edges the two roots w are conjugate. m has one pole in w, and the monic quadratic there is its
        # squared distance from them.
        origin = pole if self.kind == "semicircular" else sp.S.Zero
        weight = _normal(transform * (origin - w)).xreplace({w: origin})
        distance = _normal((inverse - z) * (w - pole)).xreplace({w: origin, z: x})
        lower, upper = sp.symbols("E_- E_+")
        density = sp.factor(weight / distance) * sp.sqrt((upper - x) * (x - lower)) / (2 * sp.pi)
        lines = [equation(sp.Function("rho")(x), density)]
        lines += [equation(name, self.shift + edge) for name, edge in zip((lower, upper), edges, strict=True)]
        mass = sp.Max(1 - self.share, 1 - self.share * self.parameter)
        return lines + [equation(sp.Symbol("pi_0"), mass)] * (self.kind == "poisson" and mass != 0)

    def steps(self) -> list[Step]:
        text = Prose(
            r"The equation can be solved for $z$ in a new variable $w$, which also gives the Stieltjes transform $m$. "
            + r"A mean is over the eigenvalues $t$ of the fixed matrix. " * (self.point is None)
            + r"The edges of the support are the values of $z$ at the ends of the real intervals on which it increases "
            r"with $w$."
        )
        steps, closed = [Step("derived", text, self.maps())], self.closed_form()
        atom = rf", and an atom at ${latex(self.shift)}$ has the mass $\pi_0$" * (len(closed) > 3)
        text = Prose(
            rf"That is a quadratic equation in $w$. Between the edges $E_-$ and $E_+$ its roots are not real, and give "
            rf"the density $\rho = \operatorname{{Im}} m/\pi${atom}:"
        )
        return steps + [Step("derived", text, closed)] * bool(closed)


class _OtherForm(Exception):
    pass


def inverse_form(limit: Limit, z: sp.Symbol) -> InverseForm | None:
    """The inverse map of `limit`, the equivalent of a normalised trace of a resolvent at `z`, if it has one."""
    if len(limit.system.equations) != 1:
        return None
    ((unknown, right),) = limit.system.equations.items()
    lowering = _Lowering(limit)
    try:
        residual, transform = lowering.scalar(right) - unknown, lowering.scalar(limit.results[0])
        if lowering.source is None or lowering.pole is None:
            return _without_a_law(residual, transform, z, unknown)
        for first, second in permutations((z, unknown)):
            if (one := _root(lowering.pole - _w, first)) is None:
                continue
            if (other := _root(residual.xreplace({first: one}), second)) is not None:
                x, m = (_normal(part.xreplace({first: one}).xreplace({second: other})) for part in (z, transform))
                return _matched(x, m, lowering.source)
    except (_OtherForm, ZeroDivisionError):
        pass
    return None


def _without_a_law(residual: sp.Expr, transform: sp.Expr, z: sp.Symbol, unknown: sp.Symbol) -> InverseForm | None:
    """The semicircle and Marchenko and Pastur's law, for which z + 1/m is a ratio of linear functions of m."""
    m, one = _G, sp.S.One
    if (x := _root(transform - m, z)) is None or (solved := _root(residual.xreplace({z: x}), unknown)) is None:
        return None
    rest = _normal(x.xreplace({unknown: solved}) + 1 / m)
    slope = _normal(rest.diff(m))
    if not slope.has(m):
        return InverseForm("semicircular", as_law(0), -slope, one, rest.xreplace({m: sp.S.Zero}), one)
    if not (pole := _root(1 / rest, m)):
        return None
    rate = _normal(-slope * (m - pole) ** 2)
    shift = _normal(rest - rate / (m - pole))
    return (
        None if shift.has(m) or rate.has(m) else InverseForm("poisson", as_law(1), rate, _normal(-1 / pole), shift, one)
    )


def _matched(x: sp.Expr, m: sp.Expr, source: sp.MatrixExpr | Law) -> InverseForm | None:
    def constant(*exprs: sp.Expr) -> bool:
        return not any(expr.has(_w, _G) for expr in exprs)

    linear = _normal(x.diff(_G))
    rest = _normal(x - linear * _G)
    slope = _normal(rest.diff(_w))
    shift = _normal(rest - slope * _w)
    if not constant(slope, shift):
        return None
    if constant(linear) and not _normal(m * slope - _G):
        return InverseForm("semicircular", source, _normal(-linear * slope), slope, shift, sp.S.One)
    # E[t/(w - t)] = -1 - w G
    product = _normal(-linear / _w**2)
    scale = _normal(slope + product)
    share = _normal((m + 1 / (x - shift)) / (1 / (x - shift) - 1 / (scale * _w)))
    return (
        InverseForm("poisson", source, _normal(product / scale), scale, shift, share)
        if constant(scale, share)
        else None
    )


class _Lowering:
    """Writes the symbols of a system in terms of w and G."""

    def __init__(self, limit: Limit) -> None:
        self._algebra = limit.system.algebra
        self.source: sp.MatrixExpr | Law | None = None
        self.pole: sp.Expr | None = None

    def scalar(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace({symbol: self._symbol(symbol) for symbol in expr.free_symbols})

    def _symbol(self, symbol: sp.Symbol) -> sp.Expr:
        meaning = self._algebra.meanings.get(symbol)
        if meaning is None:
            return symbol
        if isinstance(meaning, Trace):
            return meaning.word[0].rows * self._mean(self._word(meaning.word))
        if isinstance(meaning, Average) and len(meaning.variables) == 1:
            self._note(self._algebra.laws[meaning.variables[0]])
            return self._mean(self.scalar(meaning.integrand).xreplace({meaning.variables[0]: _t}))
        if isinstance(meaning, sp.Expr):
            return self.scalar(meaning)
        raise _OtherForm

    def _word(self, word: Word) -> sp.Expr:
        factors = []
        for part in word:
            base, power = part.base, part.power
            if part.transposed:
                raise _OtherForm
            if isinstance(base, Fixed) and (base.symmetric or isinstance(base.node, Hermitian)):
                if is_fixed_by_entries(base.node):
                    raise _OtherForm
                self._note(base.node)
                factors.append(_t ** sp.Rational(power))
            elif isinstance(base, Resolvent):
                factors.append(self._polynomial(base.argument) ** -sp.Rational(power))
            else:
                raise _OtherForm
        return sp.Mul(*factors)

    def _polynomial(self, poly: Poly) -> sp.Expr:
        terms = [(self.scalar(coefficient), self._word(word)) for word, coefficient in poly.items()]
        return sp.Add(*(coefficient * word for coefficient, word in terms))

    def _note(self, source: sp.MatrixExpr | Law) -> None:
        if self.source not in (None, source):
            raise _OtherForm
        self.source = source

    def _mean(self, function: sp.Expr) -> sp.Expr:
        """The mean of a + b/(t - w)."""
        pole = _root(1 / function, _t)
        if pole is None or pole.has(_G) or (self.pole is not None and _normal(pole - self.pole)):
            raise _OtherForm
        self.pole = pole
        numerator = _normal(function * (_t - pole))
        if (slope := _normal(numerator.diff(_t))).has(_t):
            raise _OtherForm
        return slope + _normal(numerator.xreplace({_t: pole})) * _G


def _normal(expr: sp.Expr) -> sp.Expr:
    return Coefficient.of(expr).expr()


def _root(expr: sp.Expr, variable: sp.Symbol) -> sp.Expr | None:
    """The zero of a rational function whose numerator is linear in `variable`, apart from powers of it."""
    found = [root for root in roots(expr, variable, degree=1) or [] if root != 0]
    return _normal(found[0]) if len(found) == 1 else None
