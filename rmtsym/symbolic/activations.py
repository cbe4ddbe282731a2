"""The kernel of a random feature, E sigma(w'x) sigma(w'z) for standard normal w, in closed form where it has one.

By Price's theorem its derivative in the correlation r is a b times the kernel of sigma'. So sigma is differentiated
until its Gaussian integral is elementary, and the result is integrated back from r = 0, where the kernel is a product.
"""

from collections import defaultdict
from contextlib import suppress
from functools import cache
from itertools import product
from typing import Any

import sympy as sp

from ..core.activations import t
from ..core.errors import NotComputable
from ..core.matrices import Leaf
from .hermite import bells
from .smoothing import derivative_mean

# The norms of the two inputs, and the cosine of their angle.
a, b = sp.symbols("a b", positive=True)
r = sp.Symbol("r", real=True)
_MOST_DERIVATIVES = 3
# A kernel of this many operations is worth simplifying.
_LONG = 100


class OpenKernel(sp.Expr):
    """A kernel without a closed form. Arguments: a leaf that holds sigma, then a, b and r."""

    is_commutative = is_real = True

    def __new__(cls, sigma: Leaf, *values: sp.Expr) -> "OpenKernel":
        if all(value.is_number for value in values):
            raise NotComputable(f"the kernel of {sigma} has no closed form: the machine's gram gives its values")
        return sp.Expr.__new__(cls, sigma, *values)

    def _parts(self, printer: Any) -> list[str]:
        (sigma, *norms, cosine), normals = self.args, sp.symbols("u v", real=True)
        both = sp.Mul(*(sigma.content.subs(t, norm * u) for norm, u in zip(norms, normals, strict=True)))
        return [printer._print(both), printer._print(cosine)]

    def _sympystr(self, printer: Any) -> str:
        return "E[{}; u, v ~ N(0, 1), E[u*v] = {}]".format(*self._parts(printer))

    def _latex(self, printer: Any) -> str:
        both, cosine = self._parts(printer)
        return rf"\mathbb{{E}}\left[{both};\ u, v \sim \mathcal{{N}}(0, 1),\ \mathbb{{E}}[uv] = {cosine}\right]"


@cache
def feature_kernel(sigma: sp.Expr) -> sp.Expr:
    """E sigma(a u) sigma(b v), for standard normal u and v with correlation r. `sigma` is a formula in t."""
    # Price's theorem has no end unless each side of 0 is made of waves, exponentials and error functions.
    side = sp.Dummy(positive=True)
    sides = (sigma.subs(t, sign * side).xreplace({side: t}) for sign in (-1, 1))
    if all(bells(each.replace(lambda x: isinstance(x, sp.erf | sp.erfc), lambda _: t)) is not None for each in sides):
        with suppress(NotComputable):
            return _closed_kernel(sigma)
    return OpenKernel(Leaf(sigma), a, b, r)


def _closed_kernel(sigma: sp.Expr) -> sp.Expr:
    slopes = _slopes(sigma)
    kernel = _elementary_kernel(slopes[-1])
    for k in reversed(range(len(slopes) - 1)):
        mean = derivative_mean(sigma, k, sp.S.Zero, a**2)
        kernel = mean * mean.subs(a, b) + a * b * _from_zero(kernel, r)
    kernel = sp.factor_terms(_multiplied_out(kernel))
    return kernel if sp.count_ops(kernel) < _LONG else min(kernel, _gathered(kernel), key=sp.count_ops)


def _gathered(kernel: sp.Expr) -> sp.Expr:
    """The terms that share their roots and arcsines over one denominator, where most of them cancel."""
    roots = (part for part in kernel.atoms(sp.Pow) if part.base.is_Add and not part.exp.is_Integer)
    terms = _multiplied_out(kernel.xreplace({root: sp.factor(root.base) ** root.exp for root in roots}))
    groups: dict[sp.Expr, sp.Expr] = defaultdict(int)
    for term in sp.Add.make_args(terms):
        odd = (x.base ** (x.exp % 1) if x.is_Pow else x for x in sp.Mul.make_args(term) if not x.is_rational_function())
        shared = sp.Mul(*odd)
        groups[shared] += term / shared
    return sp.Add(*(shared * sp.factor(rest) for shared, rest in groups.items()))


def _slopes(sigma: sp.Expr) -> list[sp.Expr]:
    """sigma and its derivatives, up to the first that is elementary."""
    # Written with one step function, sigma and each derivative take the midpoint of their jump at 0.
    side = sp.Dummy(positive=True)
    left, right = (sigma.subs(t, sign * side).subs(side, sign * t) for sign in (-1, 1))
    slopes = [left + sp.Heaviside(t) * sp.expand(right - left)]
    while not _is_elementary(slopes[-1]):
        if len(slopes) > _MOST_DERIVATIVES:
            raise NotComputable(f"no derivative of {sigma} up to order {_MOST_DERIVATIVES} is elementary")
        # t delta(t) = 0, and likewise for any smooth factor.
        terms = sp.Add.make_args(sp.expand(slopes[-1].diff(t)))
        slopes.append(sp.Add(*map(_sifted, terms)))
    return slopes


def _sifted(term: sp.Expr) -> sp.Expr:
    term = term.expand(diracdelta=True, wrt=t)
    factor = term.coeff(sp.DiracDelta(t))
    return factor.subs(t, 0) * sp.DiracDelta(t) if factor else term


def _is_elementary(function: sp.Expr) -> bool:
    return not (function / sp.DiracDelta(t)).has(t) or bells(function) is not None


def _elementary_kernel(function: sp.Expr) -> sp.Expr:
    """E function(a u) function(b v), by completing the square."""
    if function.has(sp.DiracDelta):
        return (function / sp.DiracDelta(t)) ** 2 / (2 * sp.pi * a * b * sp.sqrt(1 - r**2))
    covariance, slopes = sp.Matrix([[a**2, a * b * r], [a * b * r, b**2]]), sp.Matrix(sp.symbols("s:2", cls=sp.Dummy))
    total = sp.S.Zero
    for left, right in product(bells(function) or (), repeat=2):
        damping = sp.eye(2) + covariance * sp.diag(left[3], right[3])
        determinant = sp.expand(damping.det())
        exponent = sp.expand((slopes.T * damping.adjugate() * covariance * slopes)[0]) / (2 * determinant)
        # Each power of t is a derivative in the slope.
        moment = sp.exp(exponent).diff((slopes[0], left[1]), (slopes[1], right[1]))
        total += left[0] * right[0] * moment.subs(zip(slopes, (left[2], right[2]), strict=True)) / sp.sqrt(determinant)
    return _multiplied_out(total).replace(
        lambda part: isinstance(part, sp.exp) and part.exp.has(r) and part.exp.is_Mul and part.exp.is_polynomial(r),
        lambda part: sp.cosh(part.exp) + sp.sinh(part.exp),
    )


def _multiplied_out(expr: sp.Expr) -> sp.Expr:
    """A sum of products, in which each root or reciprocal of a sum stays whole."""
    whole = (part for part in expr.atoms(sp.Pow, sp.asin) if not part.is_polynomial() and part.has(sp.Add))
    hidden = {part: sp.Dummy() for part in whole}
    return sp.expand(expr.xreplace(hidden)).xreplace({name: part for part, name in hidden.items()})


def _from_zero(integrand: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """The integral from 0 of sums of x^k, x^k (A + B x^2)^e for half-integer e and x^k asin(c x)."""
    total = sp.S.Zero
    for term in filter(None, sp.Add.make_args(_multiplied_out(integrand))):
        constant, rest = term.as_independent(x, as_Add=False)
        power, shape = sp.sift(sp.Mul.make_args(rest), lambda factor: factor.as_base_exp()[0] == x, binary=True)
        total += constant * _primitive(int(sp.degree(sp.Mul(*power), x)), sp.Mul(*shape), x)
    return total


def _primitive(k: int, shape: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """The integral of x^k shape from 0, by the usual reductions. SymPy's integrate may never return on these."""
    if shape == 1:
        return x ** (k + 1) / (k + 1)
    if isinstance(shape, sp.asin):
        return (x ** (k + 1) * shape - _from_zero(x ** (k + 1) * shape.diff(x), x)) / (k + 1)
    base, e = shape.as_base_exp()
    if e.is_Rational and e.q == 2 and base.is_polynomial(x) and sp.Poly(base, x).monoms() == [(2,), (0,)]:
        B, _, A = map(sp.factor, sp.Poly(base, x).all_coeffs())
        if k > 1:
            return (_primitive(k - 2, base ** (e + 1), x) - A * _primitive(k - 2, shape, x)) / B
        if k == 1:
            return (base ** (e + 1) - A ** (e + 1)) / (2 * B * (e + 1))
        if e > 0:
            return (x * shape + 2 * e * A * _primitive(0, base ** (e - 1), x)) / (2 * e + 1)
        if e < -1:
            return ((2 * e + 3) * _primitive(0, base ** (e + 1), x) - x * base ** (e + 1)) / (2 * A * (e + 1))
        if B.is_negative:
            return sp.asin(x * sp.sqrt(-B) / sp.sqrt(A)) / sp.sqrt(-B)
    raise NotComputable(f"the kernel needs the integral of {x**k * shape}, which has no closed form here")
