"""Kernel functions: any smooth f, about which only the sizes of its derivatives at tau are known, or a concrete one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import sympy as sp

from .errors import InputError
from .exponents import as_exponent
from .latex import latex
from .matrices import as_expression
from .parse import KERNEL_FUNCTIONS, formula
from .results import Result
from .types import Expression

_HIGHEST = 8
_T, _ARGUMENT = sp.Symbol("t", real=True), sp.Dummy("t", real=True)

# The order of f'(tau) in each regime: 1, zero, and 1/sqrt(p).
REGIMES: dict[int, dict[int, Any]] = {1: {}, 2: {1: None}, 3: {1: -sp.S.Half}}


@dataclass(frozen=True, repr=False)
class Kernel(Result):
    """A symbolic smooth function. Its k-th derivative at tau is of order ``p**orders.get(k, 0)``, or zero for None."""

    name: str
    orders: dict[int, sp.Rational | None] = field(hash=False)

    def __repr__(self) -> str:
        return f"kernel({self.name!r}" + (f", orders={self.orders})" if self.orders else ")")

    def __call__(self, argument: object) -> sp.Expr:
        return self.derivative(0)(_as_scalar(argument))

    def latex(self) -> str:
        """The name, and the orders that are not the default."""
        tau, p = sp.symbols("tau p")
        sizes = [
            latex(self.derivative(k)(tau)) + (" = 0" if order is None else rf" \asymp {latex(p**order)}")
            for k, order in self.orders.items()
        ]
        return r",\quad ".join([rf"t \mapsto {latex(self(_T))}", *sizes])

    def derivative(self, k: int) -> sp.FunctionClass:
        """The k-th derivative, as a SymPy function."""
        name = self.name + ("'" * k if k < 4 else f"^({k})")
        return sp.Function(name, real=True, kernel=self, differentiated=k, _latex=_latex, fdiff=_fdiff)

    def substitute(self, expr: sp.Basic, function: Callable[[sp.Expr], object]) -> sp.Basic:
        """`expr` with this kernel and its derivatives replaced by those of a concrete `function`."""
        concrete = as_expression(function(_ARGUMENT))
        return expr.replace(
            lambda node: kernel_of(node) == self,
            lambda node: _derivative(concrete, node.differentiated).xreplace({_ARGUMENT: node.args[0]}),
        )

    @staticmethod
    def polynomial(derivatives: Sequence[object], tau: sp.Expr) -> Callable[[sp.Expr], sp.Expr]:
        """The polynomial with this value and these derivatives at `tau`."""
        coefficients = tuple(map(as_expression, derivatives))
        return lambda t: _taylor(t - tau, *coefficients)


@lru_cache(maxsize=256, typed=True)
def _taylor(gap: sp.Expr, *derivatives: sp.Expr) -> sp.Expr:
    return sp.Add(*(d * gap**k / sp.factorial(k) for k, d in enumerate(derivatives)))


@lru_cache(maxsize=512)
def _derivative(function: sp.Expr, order: int) -> sp.Expr:
    return function.diff(_ARGUMENT, order)


class ConcreteKernel(Result):
    """A given function of one scalar."""

    def __init__(self, function: Callable[[sp.Expr], object]) -> None:
        self._function = function

    def __repr__(self) -> str:
        return f"kernel({str(self(_T))!r})"

    def __call__(self, argument: object) -> sp.Expr:
        scalar = _as_scalar(argument)
        try:
            return as_expression(self._function(scalar))
        except TypeError as error:
            raise InputError(f"a kernel must work on a SymPy expression: use sp.exp, not np.exp ({error})") from None

    def latex(self) -> str:
        return rf"t \mapsto {latex(self(_T))}"


def kernel(function: object = "f", orders: Mapping[int, object] | None = None) -> Callable[[object], Expression]:
    """A kernel, to be applied to a distance or an inner product.

    `function` is a name, for any smooth function, or a concrete one: a callable, a SymPy expression in one symbol,
    or a formula in t such as ``"exp(-t/2)"``. With a name, ``orders={1: None}`` makes f'(tau) zero, and
    ``orders={1: -1/2}`` makes it of order ``p**(-1/2)``. Every other derivative is of order 1 and not zero.
    """
    if isinstance(function, str) and function.isidentifier() and function != "t":
        return Kernel(function, _checked({} if orders is None else orders))
    if orders:
        raise InputError(f"orders= is for a symbolic kernel; {function!r} is concrete, and has its own derivatives")
    if isinstance(function, str):
        function = formula(function, {"t": _T}, "the kernel", KERNEL_FUNCTIONS)
    if isinstance(function, sp.Expr) and not isinstance(function, sp.Lambda):
        symbols = [s for s in function.free_symbols if s.name == "t"] or list(function.free_symbols)
        if len(symbols) != 1:
            raise InputError(f"the kernel {function} must be a formula in t, or in a single symbol")
        function = sp.Lambda(symbols[0], function)
    if not callable(function):
        raise InputError(f"a kernel is a name, a formula or a function of one argument; got {function!r}")
    return ConcreteKernel(function)


def kernel_of(node: sp.Basic) -> Kernel | None:
    """The symbolic kernel of which `node` is a value or a derivative."""
    return getattr(node, "kernel", None) if isinstance(node, sp.Function) else None


def _as_scalar(argument: object) -> sp.Expr:
    value = as_expression(argument)
    if isinstance(value, sp.MatrixExpr):
        raise InputError(f"a kernel takes a scalar, such as rs.dot(u, v) / p; got the matrix {value}")
    return value


def _checked(orders: Mapping[int, object]) -> dict[int, sp.Rational | None]:
    if not isinstance(orders, Mapping) or not all(isinstance(k, int) and 0 <= k <= _HIGHEST for k in orders):
        raise InputError(f"orders maps a derivative, from 0 to {_HIGHEST}, to an exponent or None; got {orders!r}")
    return {k: None if order is None else as_exponent(order, f"orders[{k}]") for k, order in sorted(orders.items())}


def _latex(call: sp.Function, printer: Any, exp: str | None = None) -> str:
    k = call.differentiated
    marks = "'" * k if k < 4 else f"^{{({k})}}"
    body = rf"{printer._print(sp.Symbol(call.kernel.name))}{marks}\!\left({printer._print(call.args[0])}\right)"
    return body if exp is None else f"{body}^{{{exp}}}"


def _fdiff(call: sp.Function, argindex: int = 1) -> sp.Expr:
    return call.kernel.derivative(call.differentiated + 1)(call.args[0])
