"""Smooth scalar functions, as the order calculus sees them."""

from functools import cache
from math import prod
from typing import TYPE_CHECKING, Any

import sympy as sp
from gmpy2 import mpq

from ...core.errors import NotComputable
from ...core.kernel import Kernel
from ...core.named import abbreviate
from .region import ONE, Order, from_sympy, rational
from .ring import Poly

if TYPE_CHECKING:
    from .linear_piece import Cell
    from .space import Space

_T = sp.Dummy("t", real=True)


class Curve:
    """A function with a `degree` scales like that power, and takes an argument of any size that stays away from zero.

    Any other takes a bounded argument, and its k-th derivative is at most of order ``p**bound(k)``.
    """

    degree: mpq | None = None

    def __init__(self, space: "Space") -> None:
        self.space = space

    def bound(self, k: int) -> mpq:
        return mpq(0)

    def sign(self, k: int, positive: bool) -> int:
        """The sign that the k-th derivative keeps on every argument (or every `positive` one), or else 0."""
        return 0

    def formula(self, k: int, argument: sp.Expr) -> sp.Expr:
        raise NotImplementedError

    def number(self, k: int, argument: Any) -> Any:
        raise NotImplementedError

    def at(self, k: int, centre: Poly) -> Poly:
        """The k-th derivative at a centre."""
        return self.space.value(self, k, centre)

    def settle(self, k: int, centre: Poly, cell: "Cell") -> Poly:
        """The same at a centre that no longer depends on the difference between the classes, with its true order."""
        space = self.space
        number, *following = (self.number(j, space.number(centre)) for j in range(k, k + 3))
        if abs(number) < 1e-50 * max(map(abs, following)):
            return Poly()
        return space.constant(self.formula(k, space.express(centre)), number or None, inner=centre)


class Power(Curve):
    degree: mpq

    def __init__(self, space: "Space", degree: mpq) -> None:
        self.space, self.degree = space, degree

    def _factor(self, k: int) -> mpq:
        return prod((self.degree - j for j in range(k)), start=mpq(1))

    def sign(self, k: int, positive: bool) -> int:
        return (self._factor(k) > 0) - (self._factor(k) < 0) if positive else 0

    def formula(self, k: int, argument: sp.Expr) -> sp.Expr:
        return rational(self._factor(k)) * argument ** rational(self.degree - k)

    def number(self, k: int, argument: Any) -> Any:
        return self.space.real(self._factor(k)) * argument ** self.space.real(self.degree - k)

    def at(self, k: int, centre: Poly) -> Poly:
        return self.space.power(centre, self.degree - k).scaled(self._factor(k))

    def settle(self, k: int, centre: Poly, cell: "Cell") -> Poly:
        return self.at(k, centre)


class Logarithm(Curve):
    degree = mpq(0)

    def __init__(self, space: "Space") -> None:
        self.space, self.slope = space, Power(space, mpq(-1))

    def sign(self, k: int, positive: bool) -> int:
        return self.slope.sign(k - 1, positive) if k else 0

    def formula(self, k: int, argument: sp.Expr) -> sp.Expr:
        return self.slope.formula(k - 1, argument) if k else sp.log(argument)

    def number(self, k: int, argument: Any) -> Any:
        return self.slope.number(k - 1, argument) if k else self.space.context.log(argument)

    def at(self, k: int, centre: Poly) -> Poly:
        if k:
            return self.slope.at(k - 1, centre)
        return Poly() if centre == Poly.number(1) else super().at(0, centre)

    def settle(self, k: int, centre: Poly, cell: "Cell") -> Poly:
        if k:
            return self.slope.at(k - 1, centre)
        [(monomial, value), *others] = centre.items()
        if others or value < 0 or not all(atom.sign == 1 for atom, _ in monomial):
            return super().settle(0, centre, cell)
        logs = (Curve.settle(self, 0, Poly.of(atom), cell).scaled(power) for atom, power in monomial)
        return sum(logs, super().settle(0, Poly.number(value), cell))


class Elementary(Curve):
    """One of SymPy's analytic functions."""

    def __init__(self, space: "Space", function: sp.FunctionClass) -> None:
        self.space, self.function = space, function

    def sign(self, k: int, positive: bool) -> int:
        return int(self.function is sp.exp)

    def formula(self, k: int, argument: sp.Expr) -> sp.Expr:
        return _derivative(self.function, k).xreplace({_T: argument})

    def number(self, k: int, argument: Any) -> Any:
        context = self.space.context
        if self.function is sp.exp:
            return context.exp(argument)
        value = self.formula(k, sp.Float(argument.real, context.dps) if argument else sp.S.Zero).evalf(context.dps)
        if not value.is_finite:
            raise NotComputable(f"{self.function} is not smooth at the point where its argument concentrates")
        return context.mpc(*(context.mpf(str(part)) for part in value.as_real_imag()))


class Symbolic(Curve):
    """A kernel. Its `centres` are where its argument concentrates for distinct points; their common image is tau."""

    def __init__(self, space: "Space", kernel: Kernel) -> None:
        self.space, self.kernel = space, kernel
        self.centres: list[Poly] = []
        self._tau: Poly | None = None
        # A sum of exponentials is as generic a function as any.
        self._modes = [(space.generic() - 1.5, space.generic()) for _ in range(6)]

    def bound(self, k: int) -> mpq:
        orders = [from_sympy(order) for j, order in self.kernel.orders.items() if j >= k and order is not None]
        return max([mpq(0), *orders])

    def formula(self, k: int, argument: sp.Expr) -> sp.Expr:
        return self.kernel.derivative(k)(argument)

    def number(self, k: int, argument: Any) -> Any:
        return sum(weight * rate**k * self.space.context.exp(rate * argument) for rate, weight in self._modes)

    @property
    def tau(self) -> Poly:
        if self._tau is None:
            space, cell = self.space, self.space.cells(False)[0]
            for centre in self.centres:
                image = cell.image(Poly({key: value for key, value in centre.items() if not any(cell.order(key))}))
                if self._tau is None:
                    self._tau = image
                elif self.kernel.orders and not space.is_zero(image - self._tau):
                    raise NotComputable(
                        f"the arguments of {self.kernel.name} concentrate at {space.express(self._tau)} and at "
                        f"{space.express(image)}, so orders= is ambiguous; use a kernel of another name for each"
                    )
            if self._tau is None:
                self._tau = Poly({space.loop(space.centre): mpq(2)}) * Poly.of(space.p, -1)
        return self._tau

    @property
    def tau_node(self) -> sp.Expr:
        value = self.space.express(self.tau)
        return value if value.is_number else abbreviate("tau", r"\tau", value)

    def settle(self, k: int, centre: Poly, cell: "Cell") -> Poly:
        space = self.space
        if not space.is_zero(centre - self.tau):
            return super().settle(k, centre, cell)
        order = self.kernel.orders.get(k, sp.S.Zero)
        if order is None:
            return Poly()
        return space.constant(self.formula(k, self.tau_node), order=Order(p=from_sympy(order)) if order else ONE)


@cache
def _derivative(function: sp.FunctionClass, k: int) -> sp.Expr:
    return function(_T).diff(_T, k)
