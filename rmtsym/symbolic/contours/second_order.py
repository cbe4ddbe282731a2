"""The bias and the covariance of formulas in contour integrals.

Both are linear in each scalar, so those of integrals are the integrals of those of their kernels. A formula is expanded
about the limits of its integrals.
"""

from collections.abc import Sequence

import sympy as sp

from ...core.errors import NotComputable
from ...core.fields import is_complex
from ...core.kinks import CORNERS
from ...core.matrix_function import EIGENVALUE
from ...core.parse import shorten
from ...core.point_mean import PointMean
from ...core.samples import ScalarAverage
from ...core.scalars import Tr
from ..fluctuations.conjugates import analytic, conjugated
from ..fluctuations.smoothness import SIMULATE
from ..fluctuations.terms import Kind, Term
from .integrals import MOST_FUNCTIONS, Integral, Integrals, Part

_NOT_ANALYTIC = *CORNERS, sp.Piecewise, sp.re, sp.im, sp.conjugate, sp.arg, sp.floor, sp.ceiling, sp.frac, sp.Mod


def first_order(exprs: Sequence[sp.Expr]) -> Integrals:
    """The formulas of `exprs`, and then those of their conjugates; or a refusal."""
    for expr in exprs:
        if expr.has(PointMean, ScalarAverage):
            raise NotComputable(
                f"no fluctuation is derived for {shorten(expr)}, a mean over points beside a matrix function. Write a "
                f"squared error as a form, as in rs.dot(e, C * e). {SIMULATE}"
            )
    plain = [analytic(expr) if is_complex(expr) else expr for expr in exprs]
    integrals = Integrals([*plain, *(conjugated(expr) if is_complex(expr) else expr for expr in plain)])
    for formula in integrals.formulas:
        for node in formula.atoms(*_NOT_ANALYTIC):
            if node.has(Part):
                raise NotComputable(
                    f"no fluctuation is derived for {shorten(node)}, a kink or a step in a matrix function's trace or "
                    f"form: ask for that of its argument. {SIMULATE}"
                )
    return integrals


class SecondOrder:
    """`formulas` give the `terms` of the scalars of `integrals`, in symbols for the integrals `parts`.

    The kernel of each of those is the same one of `kernel_terms`, which count the scalars `kernels`. `curved` are the
    sums that are not linear in the first-order parts, and so must concentrate. With `by_parts`, a covariance of
    traces of functions is written in their derivatives.
    """

    def __init__(self, integrals: Integrals, terms: Sequence[Term], by_parts: bool = False) -> None:
        self._by_parts = by_parts
        self._integrals, self._symbols = integrals, dict[tuple[Term, tuple[sp.Expr, ...]], sp.Symbol]()
        self.kernels, self.parts = list[sp.Expr](), dict[sp.Symbol, Integral]()
        self.formulas = [self._formula(*term) for term in terms]
        asked = {k for term in terms for k in (term.first, *[term.second] * (term.kind in ("covariance", "product")))}
        self.curved = [*dict.fromkeys(node for k in sorted(asked) for node in _curved(integrals.formulas[k]))]
        for node in self.curved:
            self._at_limit(node)
        if not self.parts:
            self._at_limit(sp.Add(*integrals.parts))

    @property
    def kernel_terms(self) -> list[Term]:
        return [term for term, _ in self._symbols]

    def _formula(self, kind: Kind, first: int, second: int) -> sp.Expr:
        formulas = self._integrals.formulas
        formula = formulas[first]
        if kind in ("covariance", "product"):
            other = formulas[second + len(formulas) // 2 * (kind == "covariance")]
            return self._product(formula, self._gradient(other))
        centre = self._at_limit(formula) if kind != "bias" else sp.S.Zero
        if kind == "centre":
            return centre
        gradient = self._gradient(formula).items()
        own = sp.Add(*(self._at_limit(slope) * self._symbol("bias", x) for x, slope in gradient))
        return centre + own + sp.Add(*(self._product(slope, {x: sp.S.One}) for x, slope in gradient)) / 2

    def _gradient(self, formula: sp.Expr) -> dict[sp.Symbol, sp.Expr]:
        return {x: formula.diff(x) for x in self._integrals.parts if formula.has(x)}

    def _product(self, formula: sp.Expr, gradient: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
        pairs = ((x, a, y, b) for x, a in self._gradient(formula).items() for y, b in gradient.items())
        return sp.Add(*(self._at_limit(a * b) * self._symbol("product", x, y) for x, a, y, b in pairs))

    def _at_limit(self, formula: sp.Expr) -> sp.Expr:
        """A first-order part keeps its symbol."""
        for x in self._integrals.parts:
            if formula.has(x):
                self._symbol("centre", x)
        return formula

    def _symbol(self, kind: Kind, *symbols: sp.Symbol) -> sp.Symbol:
        symbols = tuple(sorted(symbols, key=list(self._integrals.parts).index))
        first, *others = (self._integrals.parts[x] for x in symbols)
        sides = [first, *(self._beside(first, other) for other in others)]
        contours, images = (sum(each, ()) for each in zip(*(side[1:] for side in sides), strict=True))
        if len(contours) > MOST_FUNCTIONS:
            raise NotComputable(
                f"the covariance of {shorten(symbols[0])} with {shorten(symbols[1])} needs {len(contours)} contours, "
                f"and at most {MOST_FUNCTIONS} are integrated: fluctuations take two matrix functions in each trace or "
                f"form. {SIMULATE}"
            )
        self.kernels += [side.kernel for side in sides if side.kernel not in self.kernels]
        if others and self._by_parts and all(map(_is_trace, sides)):
            # The trace of a resolvent is the derivative in z of a log det, whose covariance is far shorter.
            kind, images = "primitives", tuple(image.diff(EIGENVALUE) for image in images)
        term = Term(kind, *(self.kernels.index(side.kernel) for side in sides))
        if (term, images) not in self._symbols:
            name = f"the {'covariance' if others else kind} of {' and '.join(map(str, symbols))}"
            self._symbols[term, images] = symbols[0] if kind == "centre" else Part(name)
            self.parts[self._symbols[term, images]] = Integral(first.kernel, contours, images)
        return self._symbols[term, images]

    def _beside(self, first: Integral, second: Integral) -> Integral:
        """`second`, on contours inside those of `first`."""
        used = [contour.base for contour in first.contours]
        contours = [self._integrals.contour(base, depth + used.count(base)) for _, base, depth in second.contours]
        moved = {old.variable: new.variable for old, new in zip(second.contours, contours, strict=True)}
        return Integral(second.kernel.xreplace(moved), tuple(contours), second.images)


def _is_trace(integral: Integral) -> bool:
    """Whether it is a multiple of tr f(M)."""
    return [*integral.kernel.atoms(Tr)] == [Tr(contour.resolvent) for contour in integral.contours[:1]] != []


def _curved(formula: sp.Expr) -> list[sp.Expr]:
    """A sum may cancel, since it is linear. What goes into a product or a function may not."""
    inner = [arg for arg in formula.args if arg.has(Part)]
    if formula.is_Add or (formula.is_Mul and len(inner) == 1):
        return [node for arg in inner for node in _curved(arg)]
    # A reciprocal has a limit just if its argument stays away from 0.
    return (
        [formula, *(sp.Pow(arg, -1, evaluate=False) for arg in inner if formula.is_Mul or formula.is_Pow)]
        if inner
        else []
    )
