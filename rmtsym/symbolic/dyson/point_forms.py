"""Forms that are linear in Gaussian points: their weights, and their joint law in standard normal numbers.

A complex point x and its conjugate count as two, and a complex form has a real and an imaginary part.
"""

from collections.abc import Iterator, Sequence
from functools import cache, reduce
from operator import add

import sympy as sp

from ...core.fields import conjugate, is_complex, plain_adjoints
from ...core.scalars import Dot, product
from ...core.variables import Gaussian
from .finite_rank import as_row_times_column

# The sum of the w'x, by each point x or its conjugate.
Weights = dict[sp.MatrixExpr, sp.MatrixExpr]


def weights_of(form: sp.Expr, points: Sequence[Gaussian]) -> Weights:
    """Empty unless `form` is a constant plus a sum of w'x."""
    names = {x: x for x in points} | {x: sp.MatrixSymbol(f"#{x}", *x.shape) for x in _conjugates(points)}
    rule = names | {x.T: name.T for x, name in names.items()}
    scalar, one = as_row_times_column(form).xreplace(rule), sp.Identity(1)
    if _degree(scalar, [*names.values()]) != 1:
        return {}
    return {x: reduce(add, _gradient(scalar, name, one, one)) for x, name in names.items() if scalar.has(name)}


def at_means(form: sp.Expr, points: Sequence[Gaussian]) -> sp.Expr:
    return form.func(*(plain_adjoints(arg.xreplace({x: x.mean for x in points}).doit()) for arg in form.args))


def combination(scales: Sequence[sp.Expr], forms: Sequence[Weights]) -> Weights:
    terms = [(x, scale * w) for scale, form in zip(scales, forms, strict=True) if scale != 0 for x, w in form.items()]
    return {x: reduce(add, (w for y, w in terms if y == x)).doit() for x, _ in terms}


def is_complex_form(form: Weights) -> bool:
    return is_complex(sp.Tuple(*form, *form.values()))


class JointLaw:
    """Each of the centred `forms` has its value in `values`, in real `parts` whose `covariance` is known."""

    def __init__(self, forms: Sequence[Weights]) -> None:
        self._forms: list[Weights] = []
        # Each part as a combination of forms and their conjugates.
        self.parts: dict[sp.Dummy, dict[int, sp.Expr]] = {}
        self._values: list[sp.Expr] = []
        self._paired = cache(self._mean_product)
        self.values = [self._value(form) for form in forms]

    def _value(self, form: Weights) -> sp.Expr:
        if form in self._forms:
            return self._values[self._forms.index(form)]
        k, half, real, imaginary = len(self._forms), sp.S.Half, sp.Dummy(real=True), sp.Dummy(real=True)
        if is_complex_form(form):
            self._forms += [form, {conjugate(x): conjugate(w).doit() for x, w in form.items()}]
            self._values += [real + sp.I * imaginary, real - sp.I * imaginary]
            self.parts |= {real: {k: half, k + 1: half}, imaginary: {k: -sp.I * half, k + 1: sp.I * half}}
        else:
            self._forms.append(form)
            self._values.append(real)
            self.parts[real] = {k: sp.S.One}
        return self._values[k]

    def covariance(self, first: sp.Dummy, second: sp.Dummy) -> sp.Expr:
        pairs = ((a * b, j, k) for j, a in self.parts[first].items() for k, b in self.parts[second].items())
        return sp.Add(*(share * self._paired(max(j, k), min(j, k)) for share, j, k in pairs))

    def _mean_product(self, j: int, k: int) -> sp.Expr:
        """E (u'x)(v'y) is u'Cv if y is the conjugate of x, and 0 for any other point."""
        terms = []
        for x, u in self._forms[j].items():
            y = x if isinstance(x, Gaussian) and x.field == "real" else conjugate(x)
            if (v := self._forms[k].get(y)) is not None:
                terms.append(Dot(u, x.covariance * v) if isinstance(x, Gaussian) else Dot(v, y.covariance * u))
        return sp.Add(*terms)

    def in_variables(self, variables: Sequence[sp.Symbol]) -> tuple[dict[sp.Dummy, sp.Expr], dict[sp.Dummy, sp.Expr]]:
        """The parts in independent `variables`, by Cholesky's factor; and what the symbols in them stand for."""
        meanings: dict[sp.Dummy, sp.Expr] = {}
        factor: list[list[sp.Expr]] = []
        for i, first in enumerate(parts := list(self.parts)):
            factor.append([])
            for j, second in enumerate(parts[: i + 1]):
                known = sp.Add(*(a * b for a, b in zip(factor[i][:j], factor[j], strict=False)))
                rest = self.covariance(first, second) - known
                symbol = sp.Dummy(positive=True) if i == j else sp.Dummy(real=True)
                # A conditional variance that is 0 must not be rounded below it.
                is_conditional = i == j and known != 0
                meanings[symbol] = sp.Abs(rest, evaluate=False) if is_conditional else rest
                factor[i].append(sp.S.Zero if rest == 0 else sp.sqrt(symbol) if i == j else symbol / factor[j][j])
        sums = (sp.Add(*(entry * g for entry, g in zip(row, variables, strict=False))) for row in factor)
        return dict(zip(parts, sums, strict=True)), meanings


def _conjugates(points: Sequence[Gaussian]) -> list[sp.MatrixExpr]:
    return [conjugate(x) for x in points if x.field == "complex"]


def _degree(expr: sp.Basic, points: Sequence[sp.MatrixExpr]) -> int:
    """In the points; 2 for whatever is not linear."""
    if expr in points or not expr.has(*points):
        return int(expr in points)
    degrees = [_degree(arg, points) for arg in expr.args]
    return sum(degrees) if expr.is_MatMul else max(degrees) if isinstance(expr, sp.MatAdd | sp.Transpose) else 2


def _gradient(
    expr: sp.MatrixExpr, x: sp.MatrixExpr, left: sp.MatrixExpr, right: sp.MatrixExpr
) -> Iterator[sp.MatrixExpr]:
    """The terms of the gradient of left' expr right, which is linear in x."""
    if expr == x:
        yield left * right
    elif isinstance(expr, sp.Transpose):
        yield from _gradient(expr.arg, x, right, left)
    elif isinstance(expr, sp.MatAdd):
        yield from (each for term in expr.args if term.has(x) for each in _gradient(term, x, left, right))
    else:
        scale, factors = expr.as_coeff_matrices()
        k = next(k for k, factor in enumerate(factors) if factor.has(x))
        before = [factor.T for factor in factors[:k][::-1]]
        yield from _gradient(factors[k], x, scale * product([*before, left]), product([*factors[k + 1 :], right]))
