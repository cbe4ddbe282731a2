"""The entries of a kernel matrix as a series, once its top direction is taken out."""

from collections.abc import Callable
from functools import lru_cache

import sympy as sp

from ...core.checks import check_real
from ...core.errors import InputError, NotComputable
from ...core.floats import without_floats
from ...core.kernel import kernel_of
from ...core.matrices import as_expression, vector
from ...core.scalars import Dot, Tr, dot, tr
from ..normal_form import normal_form
from .series import CONSTANT, CutSeries, Monomial, Series, g, r, r_i, r_j, s_i, s_j, taylor
from .setting import C, n, order, p, tau

# An entry of K, the means of its row and of its column, and the mean of all entries.
K, d_i, d_j, d = MEANS = sp.symbols("K_ij d_i d_j dbar", positive=True)
POINTS = vector("x_i", p), vector("x_j", p)
_NORM = Monomial(left=1)


class Entries:
    """`kernel` is K_ij, in the POINTS, and `normalised` is the entry of the matrix, in the MEANS.

    `scalar` is K_ij in s_i, s_j and g_ij.
    """

    def __init__(self, kernel: sp.Expr, normalised: sp.Expr, centred: bool, equal_norms: bool) -> None:
        self.kernel, self.normalised, self.centred, self.equal_norms = kernel, normalised, centred, equal_norms
        self.scalar = in_products(kernel, equal_norms)
        # The values and derivatives of symbolic kernels under short names, and the orders of those.
        self.derivatives: dict[sp.Symbol, sp.Expr] = {}
        self._orders: dict[sp.Expr, sp.Expr] = {}

    def order(self, coefficient: sp.Expr) -> sp.Expr:
        if coefficient not in self._orders:
            self._orders[coefficient] = order(_leading_in_p(coefficient), known=self._orders)
        return self._orders[coefficient]

    def series(self, degree: int) -> tuple[Series, sp.Expr]:
        """The terms in both points, and the least exponent that, times p^(-(degree + 1)/2), bounds the remainder."""
        kernel = self._kernel(degree)
        whole = self._taylor(self.normalised, degree, self._means(kernel) | {K: kernel})
        if any(sp.cancel(value - whole.terms.get(term.mirrored, 0)) for term, value in whole.terms.items()):
            raise InputError(f"the matrix must be symmetric; {self.normalised} with K_ij = {self.kernel} is not")
        found = {term: value for term, value in whole.terms.items() if term.holds_both_points}
        rest = whole.rest
        if not self.centred:
            top = self._top(whole, degree)
            for term, value in top.terms.items():
                own = found.get(term, sp.S.Zero)
                # These rests are not those of K, so they cancel nothing, and the larger term stands for both.
                found[term] = max(own, value, key=self.order) if term.has_rest else sp.expand_mul(own - value)
            rest = max(rest, top.rest)
        return {term: value for term, value in found.items() if value != 0}, rest + sp.S(degree + 1) / 2

    def diagonal(self, degree: int = 1) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
        """By how much a diagonal entry exceeds the constant term of the others, its slope in s_i, and an exponent of p
        that bounds the rest of its variation."""
        kernel = self._kernel(degree)
        means = self._means(kernel)
        means |= {d_j: means[d_i]} if means else {}
        entry, other = (self._taylor(self.normalised, degree, means | {K: x}) for x in (self._own(degree), kernel))
        shift = sp.S(entry.terms.get(CONSTANT, 0) - other.terms.get(CONSTANT, 0))
        return shift, entry.terms.get(_NORM, sp.S.Zero), entry.without(CONSTANT, _NORM).size(self.order)

    def _taylor(self, expr: sp.Expr, degree: int, given: dict[sp.Symbol, CutSeries] | None = None) -> CutSeries:
        return taylor(expr, degree, given, self.order)

    def _own(self, degree: int) -> CutSeries:
        """The orders that a symbolic kernel is given hold off the diagonal only."""
        return taylor(on_diagonal(self.scalar), degree, order=lambda value: order(_leading_in_p(value)))

    def _top(self, whole: CutSeries, degree: int) -> CutSeries:
        """What the Schur complement of the constant direction takes off: the product of the parts in one point."""
        constant, slope = (whole.terms.get(term, sp.S.Zero) for term in (CONSTANT, _NORM))
        scale = self._rest_scale(whole, self.diagonal()[0])
        if self.order(constant * p) <= self.order(scale):
            raise NotComputable(
                "the entries concentrate at 0, or vary by as much as their mean, so no eigenvector is nearly "
                "constant; centre the matrix"
            )
        return self._taylor((slope * s_i + scale * r_i) * (slope * s_j + scale * r_j) / constant, degree)

    def _kernel(self, degree: int) -> CutSeries:
        def size(value: sp.Expr) -> sp.Expr:
            return self.order(self._with_names(value))

        found = taylor(self.scalar, degree, order=size)
        named = {term: self._with_names(value) for term, value in found.terms.items()}
        return CutSeries({term: value for term, value in named.items() if value != 0}, found.rest)

    def _with_names(self, value: sp.Expr) -> sp.Expr:
        calls = (call for call in value.atoms(sp.Function) if kernel_of(call))
        return value.xreplace({call: self._named(call) for call in sp.ordered(calls)})

    def _named(self, call: sp.Expr) -> sp.Expr:
        kernel, k = call.kernel, call.differentiated
        # The value itself counts only where it normalises the matrix, and must then be positive.
        symbol = sp.Symbol(f"{kernel.name}_{k}", **{"real" if k else "positive": True})
        if (exponent := kernel.orders.get(k, sp.S.Zero)) is None:
            return sp.S.Zero
        if self.derivatives.setdefault(symbol, call) != call:
            raise NotComputable(f"{kernel.name} is applied to two arguments; give each a kernel of its own name")
        self._orders[symbol] = exponent
        return symbol

    def _means(self, kernel: CutSeries) -> dict[sp.Symbol, CutSeries]:
        if not self.normalised.has(d_i, d_j, d):
            return {}
        constant, slope = (kernel.terms.get(term, sp.S.Zero) for term in (CONSTANT, _NORM))
        scale = self._rest_scale(kernel, self._own(0).terms.get(CONSTANT, sp.S.Zero))
        rows = {d_i: slope * s_i + scale * r_i, d_j: slope * s_j + scale * r_j, d: scale * r}
        return {mean: self._taylor(constant + deviation, 2) for mean, deviation in rows.items()}

    def _rest_scale(self, entry: CutSeries, diagonal: sp.Expr) -> sp.Expr:
        """The power of p on the rest of a row's mean. A term of degree 1 averages out, and the diagonal counts once."""
        linear = [term for term in entry.terms if term.degree == 1]
        higher = 1 + entry.without(CONSTANT, *linear).size(self.order)
        exponent = max(higher, self.order(diagonal), *(self.order(entry.terms[term]) for term in linear))
        return p**exponent if exponent > -sp.oo else sp.S.Zero


def on_diagonal(scalar: sp.Expr) -> sp.Expr:
    """K_ii in s_i. The norm is positive, so it cancels from a cosine, as it does from a distance."""
    norm = sp.Dummy("norm", positive=True)
    return scalar.xreplace({s_i: norm - tau / 2, s_j: norm - tau / 2, g: norm}).xreplace({norm: tau / 2 + s_i})


def _leading_in_p(coefficient: sp.Expr) -> sp.Expr:
    """Where p stands inside a function, as in log(1 + 1/p), the argument's order does not give that of the value."""
    calls = (x for x in coefficient.atoms(sp.Function) if x.has(p, n) and not x.atoms(Tr))
    return coefficient.xreplace({call: _leading_term(call) for call in calls})


@lru_cache(maxsize=256)
def _leading_term(call: sp.Expr) -> sp.Expr:
    small, ratio = sp.Dummy("x", positive=True), sp.Dummy("c", positive=True)
    try:
        factor, exponent = call.xreplace({p: 1 / small, n: ratio / small}).leadterm(small)
    except (ValueError, NotImplementedError, sp.PoleError):
        raise NotComputable(
            f"{call} is no power of p in the limit, since its argument grows with p; divide squared distances and "
            "inner products by p"
        ) from None
    return p**-exponent * sp.Dummy() if factor != 0 else factor


def written(function: Callable[..., object], arguments: tuple[sp.Expr, ...], what: str) -> sp.Expr:
    """A user's function of the points or of the means, as a checked scalar expression."""
    names = ", ".join(map(str, arguments))
    if not callable(function):
        raise InputError(f"{what} must be a function of {names}; got {function!r}")
    try:
        expr = as_expression(function(*arguments))
    except TypeError as error:
        raise InputError(f"{what} must be a function that works on the SymPy symbols {names} ({error})") from None
    if expr.is_Matrix and expr.shape != (1, 1):
        raise InputError(f"{what} must be a scalar; got {expr}. Use rs.dot")
    scalar = check_real(tr(expr) if expr.is_Matrix else expr, "kernel equivalent")
    if scalar.has(sp.Piecewise):
        raise NotComputable(f"{what} must be smooth; give the piece that holds where its argument concentrates")
    return without_floats(scalar)


def in_products(kernel: sp.Expr, equal_norms: bool) -> sp.Expr:
    """K_ij in s_i, s_j and g_ij."""
    x, z = POINTS
    first, second = tau / 2 + s_i, tau / 2 + s_j
    products = {dot(x, x): first, dot(z, z): second, dot(x, z): g}
    if equal_norms:
        cosine = g / sp.sqrt(first) / sp.sqrt(second)
        products = {dot(x, x): tau / 2, dot(z, z): tau / 2, dot(x, z): tau / 2 * cosine}
    values = {normal_form(node): p * value for node, value in products.items()} | {tr(C): p * tau / 2}
    scalar = sp.factor_terms(kernel.replace(lambda node: isinstance(node, Dot | Tr), normal_form).xreplace(values))
    if scalar.atoms(sp.MatrixSymbol):
        raise NotComputable(
            f"the kernel must depend on the points only through their norms and their inner product; {kernel} does not"
        )
    return scalar
