"""The entries of a kernel matrix as a series, once its top direction is taken out."""

from collections.abc import Callable

import sympy as sp

from ...core.checks import check
from ...core.errors import InputError, NotComputable
from ...core.kernel import kernel_of
from ...core.matrices import as_expression, vector
from ...core.parse import exact
from ...core.scalars import Dot, Tr, dot, tr
from ..lower import normal_form
from .series import CONSTANT, Monomial, Series, g, r, r_i, r_j, s_i, s_j, taylor
from .setting import C, order, p, tau

# An entry of K, the means of its row and of its column, and the mean of all entries.
K, d_i, d_j, d = MEANS = sp.symbols("K_ij d_i d_j dbar", positive=True)
POINTS = vector("x_i", p), vector("x_j", p)
_NORM = Monomial(left=1)


class Entries:
    """`kernel` is K_ij, in the POINTS, and `normalised` is the entry of the matrix, in the MEANS."""

    def __init__(self, kernel: sp.Expr, normalised: sp.Expr, centred: bool, equal_norms: bool) -> None:
        self.kernel, self.normalised, self.centred, self.equal_norms = kernel, normalised, centred, equal_norms
        self._scalar = _in_products(kernel, equal_norms)
        # The values and derivatives of symbolic kernels under short names, and the orders of those.
        self.derivatives: dict[sp.Symbol, sp.Expr] = {}
        self._orders: dict[sp.Expr, sp.Expr] = {}
        # Refuses a function of something that grows.
        self.order(self._scalar)

    def order(self, coefficient: sp.Expr) -> sp.Expr:
        return order(coefficient, known=self._orders)

    def series(self, degree: int) -> tuple[Series, sp.Expr]:
        """The terms in both points, and an exponent of p that bounds the coefficients of the remainder."""
        kernel = self._kernel(degree)
        whole = taylor(self.normalised, degree, self._means(kernel) | {K: kernel})
        if any(sp.cancel(value - whole.get(monomial.mirrored, 0)) for monomial, value in whole.items()):
            raise InputError(f"the matrix must be symmetric; {self.normalised} with K_ij = {self.kernel} is not")
        found = {monomial: value for monomial, value in whole.items() if monomial.holds_both_points}
        if not self.centred:
            self._take_out_top(found, whole, degree)
        scale = max([0, *map(self.order, whole.values())])
        return {monomial: value for monomial, value in found.items() if value != 0}, scale

    def diagonal(self) -> tuple[sp.Expr, sp.Expr]:
        """By how much a diagonal entry exceeds the constant term of the others, and its slope in s_i."""
        kernel = self._kernel(1)
        means = self._means(kernel)
        own = taylor(self._scalar.xreplace({s_j: s_i, g: tau / 2 + s_i}), 1)
        entry, other = (taylor(self.normalised, 1, means | {d_j: means[d_i], K: x}) for x in (own, kernel))
        return sp.S(entry.get(CONSTANT, 0) - other.get(CONSTANT, 0)), entry.get(_NORM, sp.S.Zero)

    def _take_out_top(self, found: Series, whole: Series, degree: int) -> None:
        """The Schur complement of the constant direction, which takes off the product of the parts in one point."""
        if CONSTANT not in whole:
            raise NotComputable("the entries gather at 0, so no eigenvector is nearly constant; centre the matrix")
        slope = whole.get(_NORM, sp.S.Zero)
        for monomial, value in taylor((slope * s_i + r_i) * (slope * s_j + r_j) / whole[CONSTANT], degree).items():
            own = found.get(monomial, sp.S.Zero)
            # These rests are not those of K, so they cancel nothing, and the larger term stands for both.
            found[monomial] = max(own, value, key=self.order) if monomial.has_rest else sp.expand_mul(own - value)

    def _kernel(self, degree: int) -> Series:
        found = taylor(self._scalar, degree)
        calls = {call for value in found.values() for call in value.atoms(sp.Function) if kernel_of(call)}
        names = {call: self._named(call) for call in sp.ordered(calls)}
        named = {monomial: value.xreplace(names) for monomial, value in found.items()}
        return {monomial: value for monomial, value in named.items() if value != 0}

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

    @staticmethod
    def _means(kernel: Series) -> dict[sp.Symbol, Series]:
        constant, slope = (kernel.get(monomial, sp.S.Zero) for monomial in (CONSTANT, _NORM))
        rows = {d_i: slope * s_i + r_i, d_j: slope * s_j + r_j, d: r}
        return {mean: taylor(constant + deviation, 2) for mean, deviation in rows.items()}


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
    scalar = check(tr(expr) if expr.is_Matrix else expr)
    if scalar.has(sp.Piecewise):
        raise NotComputable(f"{what} must be smooth; give the piece that holds where its argument gathers")
    return scalar.xreplace({number: exact(number) for number in scalar.atoms(sp.Float)})


def first_order(function: sp.Expr, equal_norms: bool) -> Series:
    """A function of the POINTS, to first order in their norms and their inner product."""
    return taylor(_in_products(function, equal_norms), 1)


def _in_products(kernel: sp.Expr, equal_norms: bool) -> sp.Expr:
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
