"""The one compiler: SymPy expressions with means become a straight-line program that runs on any number type."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from .arithmetic import Arithmetic
from .errors import NotComputable
from .laws import Law
from .mean import Mean
from .named import Named

_FUNCTIONS = {
    sp.exp: "exp",
    sp.log: "log",
    sp.sin: "sin",
    sp.cos: "cos",
    sp.tanh: "tanh",
    sp.atan: "atan",
    sp.erf: "erf",
    sp.erfc: "erfc",
    sp.loggamma: "loggamma",
    sp.Min: "minimum",
    sp.Max: "maximum",
}

_Scope = tuple[sp.Symbol, Law | sp.Symbol] | None


@dataclass(frozen=True, eq=False)
class Rule:
    """A law as weighted points: the mean of f is ``f(points) @ weights``."""

    points: Any
    weights: Any


class Where(sp.Function):
    """Arguments: an indicator, the value where it is 1, and the value elsewhere. The unused one may be undefined."""


class Program:
    """`expressions` as functions of `inputs`, with each common sub-expression computed once.

    An input is a symbol or any sub-expression. Values broadcast, and a mean sums over a further, last axis. An input
    that depends on the variable of a mean has that axis already. `rules` holds a rule for each law, or for the
    variable of a mean that names no law.
    """

    def __init__(self, expressions: Sequence[sp.Expr], inputs: Sequence[sp.Expr]) -> None:
        self._inputs = {expr: index for index, expr in enumerate(inputs)}
        self._code: list[tuple[str, Any, tuple[int, ...]]] = []
        self._seen: dict[Any, int] = {}
        self._outputs = [self._compile(sp.sympify(expr, strict=True), None) for expr in expressions]

    def __call__(self, numbers: Arithmetic, *values: Any, rules: Mapping[Any, Rule] | None = None) -> list[Any]:
        registers = list(values)
        for kind, detail, operands in self._code:
            # Most steps are these, and on small arrays a list of arguments would cost as much as the arithmetic.
            if kind == "pair":
                registers.append(detail(registers[operands[0]], registers[operands[1]]))
                continue
            arguments = [registers[index] for index in operands]
            if kind == "operator":
                result = detail(*arguments)
            elif kind == "constant":
                result = numbers.convert(detail)
            elif kind == "own":
                result = detail(numbers, *arguments)
            elif kind == "function":
                result = getattr(numbers, detail)(*arguments)
            elif (rule := (rules or {}).get(detail)) is None:
                raise NotComputable(f"a mean over {detail} cannot be evaluated in this place")
            else:
                result = rule.points if kind == "points" else arguments[0] @ rule.weights
            registers.append(result)
        return [registers[index] for index in self._outputs]

    def _emit(self, kind: str, detail: Any, *operands: int) -> int:
        instruction = (kind, detail, operands)
        if instruction not in self._seen:
            self._seen[instruction] = len(self._inputs) + len(self._code)
            self._code.append(instruction)
        return self._seen[instruction]

    def _fold(self, function: Callable[..., Any], operands: Sequence[int]) -> int:
        return reduce(lambda left, right: self._emit("pair", function, left, right), operands)

    def _compile(self, expr: sp.Expr, scope: _Scope) -> int:
        if (expr, scope) not in self._seen:
            if scope and scope[0] not in expr.free_symbols:
                register = self._emit("operator", _with_node_axis, self._compile(expr, None))
            else:
                register = self._translate(expr, scope)
            self._seen[expr, scope] = register
        return self._seen[expr, scope]

    def _translate(self, expr: sp.Expr, scope: _Scope) -> int:
        if scope and expr == scope[0]:
            return self._emit("points", scope[1])
        if expr in self._inputs:
            return self._inputs[expr]
        if isinstance(expr, Named):
            return self._compile(expr.definition, scope)
        if isinstance(expr, Mean):
            if scope:
                raise NotComputable(f"the mean {expr} depends on the variable of another mean")
            key = expr.variable if expr.law is None else expr.law
            return self._emit("mean", key, self._compile(expr.integrand, (expr.variable, key)))
        if expr.is_number and not any(hasattr(part, "has_slow_evalf") for part in expr.atoms(sp.Function)):
            return self._emit("constant", expr)
        if expr.is_Add:
            return self._fold(operator.add, self._operands(expr.args, scope))
        if expr.is_Mul or expr.is_Pow:
            return self._product(expr, scope)
        if isinstance(expr, sp.Abs):
            return self._emit("operator", abs, self._compile(expr.args[0], scope))
        if isinstance(expr, sp.conjugate):
            return self._emit("operator", np.conj, self._compile(expr.args[0], scope))
        if isinstance(expr, sp.Heaviside):
            argument, tie = expr.args
            if tie == 0:
                return self._emit("function", "step", self._compile(argument, scope))
            return self._compile((1 - tie) * sp.Heaviside(argument, 0) + tie * (1 - sp.Heaviside(-argument, 0)), scope)
        if isinstance(expr, sp.sign):
            return self._compile(sp.Heaviside(expr.args[0], 0) - sp.Heaviside(-expr.args[0], 0), scope)
        if isinstance(expr, Where):
            return self._emit("operator", _where, *(self._compile(part, scope) for part in expr.args))
        if hasattr(expr, "on_arrays"):
            return self._emit("own", expr.func.on_arrays, *(self._compile(part, scope) for part in expr.args))
        if expr.func in _FUNCTIONS:
            name, (first, *rest) = _FUNCTIONS[expr.func], [self._compile(part, scope) for part in expr.args]
            if not rest:
                return self._emit("function", name, first)
            return reduce(lambda left, right: self._emit("function", name, left, right), rest, first)
        raise NotComputable(
            f"{expr} has no value" if expr.is_Symbol else f"cannot evaluate {expr.func.__name__}: {expr}"
        )

    def _operands(self, parts: Sequence[sp.Expr], scope: _Scope) -> list[int]:
        """Parts that are the same at every node come first, so that they are combined once and not once a node."""
        ordered = sorted(parts, key=lambda part: bool(scope and scope[0] in part.free_symbols))
        return [self._compile(part, scope) for part in ordered]

    def _product(self, expr: sp.Expr, scope: _Scope) -> int:
        if expr.is_Pow and not (expr.exp.is_Rational and expr.exp < 0):
            return self._power(expr, scope)
        below, above = sp.sift(
            sp.Mul.make_args(expr), lambda f: bool(f.is_Pow and f.exp.is_Rational and f.exp.p < 0), binary=True
        )
        top = self._fold(operator.mul, self._operands(above or [sp.S.One], scope))
        return self._fold(operator.truediv, [top, *self._operands([f.base**-f.exp for f in below], scope)])

    def _power(self, expr: sp.Pow, scope: _Scope) -> int:
        base, exponent = self._compile(expr.base, scope), expr.exp
        if not (exponent.is_Rational and exponent.q in (1, 2)):
            return self._emit("operator", operator.pow, base, self._compile(exponent, scope))
        return self._raise(self._emit("function", "sqrt", base) if exponent.q == 2 else base, int(exponent.p))

    def _raise(self, base: int, exponent: int) -> int:
        """Repeated squaring, which shares the lower powers."""
        if exponent == 1:
            return base
        half = self._raise(base, exponent // 2)
        return self._fold(operator.mul, [half, half, *[base] * (exponent % 2)])


def _where(indicator: Any, value: Any, other: Any) -> Any:
    return np.where(indicator > 0.5, value, other)


def _with_node_axis(value: Any) -> Any:
    return value[..., None] if isinstance(value, np.ndarray) else value
