"""The definitions of kernel spectral clustering: what the kernel is applied to, and which matrix is used."""

from collections.abc import Callable
from copy import copy
from functools import lru_cache
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.function import AppliedUndef

from ...core.errors import InputError, NotComputable, RmtsymError
from ...core.floats import without_floats
from ...core.kernel import REGIMES, Kernel, kernel, kernel_of
from ...core.parse import KERNEL_FUNCTIONS, exact, formula
from ...core.scalars import dot
from ...numeric.dyson.equivalent import Equivalent
from ...numeric.equivalents import equivalent
from ...numeric.spikes.interface import spikes
from ...numeric.spikes.quantities import Spikes
from ...symbolic.kernel_matrices.blocks import theta
from ...symbolic.kernel_matrices.entries import POINTS, in_products, written
from ...symbolic.kernel_matrices.equivalent import KernelEquivalent
from ...symbolic.kernel_matrices.powers import norms
from ...symbolic.kernel_matrices.setting import n, p, v
from ..kernel_matrix import kernel_equivalent
from .classes import TwoClasses

ARGUMENTS = {
    "distance": lambda x, z: dot(x - z, x - z) / p,
    "inner": lambda x, z: dot(x, z) / p,
    "cosine": lambda x, z: dot(x, z) / sp.sqrt(dot(x, x) * dot(z, z)),
}
MATRICES = {"centred": None, "plain": None, "laplacian": lambda K, d_i, d_j, d: d * K / sp.sqrt(d_i * d_j)}
KERNELS = {regime: Kernel("f", orders) for regime, orders in REGIMES.items()}
z = sp.Symbol("z")


class Method(NamedTuple):
    """`argument` and `matrix` are names, or functions as for `kernel_equivalent`."""

    argument: Any
    matrix: Any
    equal_norms: bool

    def equivalent(self, regime: int) -> KernelEquivalent:
        argument = self._argument()
        normalisation = _chosen(self.matrix, MATRICES, "matrix")
        centred = self.matrix == "centred"
        return kernel_equivalent(lambda x, z: KERNELS[regime](argument), normalisation, centred, self.equal_norms)

    def entry(self, f: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
        """K_ij in s_i, s_j and g_ij, for a given function."""
        return in_products(f(self._argument()), self.equal_norms)

    def _argument(self) -> sp.Expr:
        return written(_chosen(self.argument, ARGUMENTS, "argument"), POINTS, "argument")


class KernelValues:
    """The values of formulas in a symbolic f, for a user's `kernel` and classes."""

    def __init__(self, kernel: object, classes: TwoClasses, first: KernelEquivalent) -> None:
        self._classes, self._variable = classes, sp.Symbol("t", real=True)
        value = next(call for call in first.entries.derivatives.values() if call.differentiated == 0)
        self._centre = classes.number(first.unfold(value.args[0]))
        self._formula = _formula(kernel, self._variable)
        if self._formula is not None:
            kernel = [self._derivative(k, self._centre) for k in range(3)]
        if not isinstance(kernel, list | tuple) or len(kernel) != 3:
            raise InputError(
                "kernel must be a formula in t, such as 'exp(-t/2)', or the three numbers f, f' and f'' at tau"
            )
        self.derivatives = tuple(exact(value, "a derivative of the kernel at tau") for value in kernel)

    def on(self, classes: TwoClasses) -> "KernelValues":
        """For other classes with the same tau."""
        other = copy(self)
        other._classes = classes
        return other

    def __call__(self, expr: sp.Expr, derived: KernelEquivalent) -> sp.Expr:
        number = self._classes.number(derived.unfold(expr))
        calls = {call: self._call(call) for call in number.atoms(sp.Function) if kernel_of(call)}
        return exact(number.xreplace(calls), "a coefficient of the kernel's expansion")

    @property
    def function(self) -> Callable[[sp.Expr], sp.Expr]:
        """The kernel. Three derivatives stand for their parabola."""
        if self._formula is None:
            return Kernel.polynomial(self.derivatives, self._centre)
        return sp.Lambda(self._variable, self._formula)

    def diagonal_variance(self, derived: KernelEquivalent) -> sp.Expr:
        """That of the matrix's diagonal, to first order. Three derivatives at tau say nothing about it."""
        if self._formula is None:
            return sp.S.Zero
        try:
            return self(derived.entries.diagonal()[1], derived) ** 2 * self._classes.number(norms().variance)
        except RmtsymError:
            # f is singular on the diagonal, as log t is for a distance, so the diagonal is set apart.
            return sp.S.Zero

    def _call(self, call: sp.Expr) -> sp.Expr:
        k, place = call.differentiated, call.args[0]
        if k < 3 and place == self._centre:
            return self.derivatives[k]
        if self._formula is None:
            raise NotComputable(f"this matrix depends on {call} too, so the kernel must be given as a formula")
        return self._derivative(k, place)

    def _derivative(self, k: int, place: sp.Expr) -> sp.Expr:
        assert self._formula is not None
        value = self._formula.diff(self._variable, k).subs(self._variable, place)
        if value.has(sp.DiracDelta):
            raise NotComputable(f"the kernel has a corner at t = {place}, where its argument concentrates")
        return value


@lru_cache(maxsize=256)
def matrix(derived: KernelEquivalent, zeros: frozenset[sp.Expr]) -> sp.MatrixExpr:
    """With the signal written in q, whose threshold may be asked for."""
    return derived.without(zeros).xreplace({theta: derived.blocks.scalars.get(theta, theta)})


@lru_cache(maxsize=64)
def class_resolvent(matrix: sp.MatrixExpr) -> Equivalent:
    return equivalent(dot(v, (matrix - z * sp.Identity(n)).inv() * v))


model: Callable[[sp.MatrixExpr], Spikes] = lru_cache(maxsize=64)(spikes)


def _formula(given: object, variable: sp.Symbol) -> sp.Expr | None:
    if isinstance(given, str):
        return formula(given, {"t": variable}, "kernel", KERNEL_FUNCTIONS)
    if not (callable(given) or isinstance(given, sp.Expr)):
        return None
    found = kernel(given)(variable)
    if found.free_symbols - {variable} or found.atoms(AppliedUndef):
        raise InputError(f"the kernel {found} must be a given function of t, with numbers for its parameters")
    return without_floats(found)


def _chosen(choice: Any, named: dict[str, Any], what: str) -> Any:
    if callable(choice):
        return choice
    if not isinstance(choice, str) or choice not in named:
        raise InputError(f"{what} must be a function, or one of {', '.join(named)}; got {choice!r}")
    return named[choice]
