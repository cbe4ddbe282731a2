"""rs.solution: a scalar that is defined by an equation."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, wraps
from typing import Any, overload

import sympy as sp
from sympy.core.symbol import Str

import rmtsym

from .checks import check, is_random
from .errors import InputError, NotComputable
from .floats import without_floats
from .matrices import Argument, as_expression, as_name
from .pinned import Vanishing
from .reality import is_nonnegative
from .scalars import ScalarNode
from .steps import Step, Steps, equation
from .types import Expression

MOST_UNKNOWNS = 8
DEFINITION = "Define, as the one real solution of"


class Solution(ScalarNode):
    """Unknown number `index` at the one root of `equations` for which each unknown lies inside its open range."""

    # SymPy's expand, factor and cancel stop at an atom, so that a solution stays equal to itself.
    is_Atom = True
    precedence = 1000

    index = Argument[sp.Integer](0)
    unknowns = Argument[sp.Tuple](1)
    equations = Argument[sp.Tuple](2)
    ranges = Argument[sp.Tuple](3)

    @property
    def label(self) -> str:
        return str(self.unknowns[self.index].name)

    @property
    def system(self) -> tuple["Solution", ...]:
        """Every unknown of its equations."""
        return tuple(Solution(sp.Integer(k), *self.args[1:]) for k in range(len(self.unknowns)))

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return set(_free_symbols(self))

    @property
    def real_parts(self) -> tuple[sp.Expr, ...]:
        return ()

    @property
    def steps(self) -> Steps:
        """The equations that define it, after those of the solutions inside them."""
        return solution_steps([self])

    def sort_key(self, order: str | None = None) -> Any:
        return sp.Symbol(self.label).sort_key(order)

    def _is_real(self) -> bool:
        return True

    def _eval_is_positive(self) -> bool | None:
        positive: bool | None = self.unknowns[self.index].is_positive
        return positive

    def _eval_is_negative(self) -> bool | None:
        negative: bool | None = self.unknowns[self.index].is_negative
        return negative

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Basic | None:
        return self if old in self.unknowns else None

    def _xreplace(self, rule: Any) -> tuple[sp.Expr, bool]:
        if isinstance(rule, dict) and any(unknown in rule for unknown in self.unknowns):
            rule = {old: new for old, new in rule.items() if old not in self.unknowns}
        return super()._xreplace(rule)

    def _eval_derivative_n_times(self, symbol: sp.Symbol, order: sp.Expr) -> sp.Expr | None:
        return rmtsym.derivative(self, symbol, int(order)) if sp.S(order).is_Integer else None

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return None
        return sp.Float(str(rmtsym.evaluate(self, {}, digits=prec * 3 // 10 + 3)), precision=prec)

    def _sympystr(self, printer: Any) -> str:
        return self.label

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        text = printer._print(sp.Symbol(self.label))
        return str(text) if exp is None else f"{{{text}}}^{{{exp}}}" if "^" in text else f"{text}^{{{exp}}}"


@lru_cache(maxsize=1 << 10)
def _free_symbols(node: Solution) -> frozenset[sp.Basic]:
    return frozenset((node.equations.free_symbols - set(node.unknowns)) | node.ranges.free_symbols)


@overload
def solution(name: str, equation: Callable[..., Any], between: Sequence[Any] = ...) -> Expression: ...  # type: ignore[overload-overlap]
@overload
def solution(
    name: Sequence[str], equation: Callable[..., Any] | Sequence[Callable[..., Any]], between: Sequence[Any] = ...
) -> tuple[Expression, ...]: ...
def solution(name: Any, equation: Any, between: Sequence[Any] = (-sp.oo, sp.oo)) -> Any:
    """The real number, strictly `between` two bounds, at which `equation` vanishes. It prints as `name`.

    `equation` takes a symbol, and returns an expression or a SymPy ``Eq``. With a list of names it takes a symbol for
    each and returns as many equations, `between` is one pair or a pair for each, and the result is a tuple.
    `rs.evaluate` solves it, and refuses unless there is exactly one root.
    """
    is_system = isinstance(name, list | tuple)
    names: list[Str] = [as_name(each) for each in (name if is_system else [name])]
    if not 1 <= len(set(names)) == len(names) <= MOST_UNKNOWNS:
        raise InputError(f"a system needs 1 to {MOST_UNKNOWNS} different names; got {name!r}")
    ranges = _ranges(between, len(names))
    fresh = [sp.Dummy(each.name, **_sign(*ends)) for each, ends in zip(names, ranges, strict=True)]
    equations = _equations(equation, fresh)
    if idle := [unknown.name for unknown in fresh if unknown not in equations.free_symbols]:
        raise InputError(f"{idle[0]} does not occur in its equation, which is {', '.join(map(str, equations))} = 0")
    whole = check(sp.Function("together")(*equations, *(end for ends in ranges for end in ends)))
    if is_random(whole):
        raise NotComputable(
            f"the equation of {names[0]} is random: write it with fixed matrices, and a mean over a law with rs.Mean"
        )
    # Equal definitions give equal expressions. An unknown is numbered above those inside, so that none captures it.
    level = 1 + max((node.unknowns[0].dummy_index for node in whole.atoms(Solution)), default=0)
    unknowns = {each: sp.Dummy(each.name, dummy_index=level, **each.assumptions0) for each in fresh}
    parts = sp.Tuple(*unknowns.values()), equations.xreplace(unknowns), sp.Tuple(*ranges)
    system = Solution(sp.S.Zero, *parts).system
    return system if is_system else system[0]


def _ranges(between: Any, count: int) -> list[sp.Tuple]:
    is_list = isinstance(between, list | tuple)
    pairs = between if is_list and all(isinstance(pair, list | tuple) for pair in between) else [between] * count
    if not is_list or len(pairs) != count or any(len(pair) != 2 for pair in pairs):
        raise InputError(f"between must be a pair such as (0, sp.oo), or one pair for each name; got {between!r}")
    return [as_range(pair) for pair in pairs]


def as_range(pair: Sequence[Any]) -> sp.Tuple:
    """Two real bounds, in order as far as that can be told without values."""
    lower, upper = (without_floats(check(end)) for end in pair)
    if any(end.is_Matrix or end is sp.nan or end.is_extended_real is False for end in (lower, upper)):
        raise InputError(f"the bounds of a range must be real scalars; got {pair!r}")
    if lower == upper or lower is sp.oo or upper is -sp.oo or (upper - lower).is_extended_negative:
        raise InputError(f"the range from {lower} to {upper} is empty")
    return sp.Tuple(lower, upper)


def _sign(lower: sp.Expr, upper: sp.Expr) -> dict[str, bool]:
    return {"positive" if is_nonnegative(lower) else "negative" if is_nonnegative(-upper) else "real": True}


def _equations(given: Any, unknowns: list[sp.Dummy]) -> sp.Tuple:
    found: list[Any] = []
    for function in given if isinstance(given, list | tuple) else [given]:
        try:
            inspect.signature(function).bind(*unknowns)
        except (TypeError, ValueError):
            arguments = ", ".join(unknown.name for unknown in unknowns)
            raise InputError(f"an equation is a function such as lambda {arguments}: ...; got {function!r}") from None
        try:
            result = function(*unknowns)
        except TypeError as error:
            raise InputError(f"an equation is called with symbols, so write it with SymPy: {error}") from error
        found += result if isinstance(result, list | tuple) else [result]
    if len(found) != len(unknowns):
        raise InputError(f"there must be one equation for each of the {len(unknowns)} names; got {len(found)}")
    if any(isinstance(each, bool) or each is sp.true or each is sp.false for each in found):
        raise InputError("an equation came out as True or False: return left - right, and not left == right")
    sides = [each.lhs - each.rhs if isinstance(each, sp.Equality) else as_expression(each) for each in found]
    if matrices := [side for side in sides if side.is_Matrix]:
        raise InputError(f"an equation must be a scalar, made with rs.tr or rs.dot; {matrices[0]} is a matrix")
    return sp.Tuple(*(without_floats(check(side)) for side in sides))


def outermost_solutions(expr: sp.Basic) -> list[Solution]:
    """Those that stand in `expr` itself, and not only in the equations of others."""
    return list(dict.fromkeys(_outermost(expr, set())))


def _outermost(expr: sp.Basic, seen: set[sp.Basic]) -> Iterator[Solution]:
    if isinstance(expr, Solution):
        yield expr
    elif expr not in seen:
        seen.add(expr)
        for part in [expr.definition] if hasattr(expr, "definition") else expr.args:
            yield from _outermost(part, seen)


def in_equations(expr: sp.Basic) -> set[sp.Basic]:
    """The symbols on which the solutions in `expr` depend."""
    return {symbol for node in outermost_solutions(expr) for symbol in node.free_symbols}


def solution_steps(formulas: Sequence[Any]) -> Steps:
    """One step for each system in `formulas`, after those that it uses."""
    steps: list[Step] = []
    for node in outermost_solutions(sp.Tuple(*(each for each in formulas if isinstance(each, sp.Basic)))):
        shown = {unknown: sp.Symbol(unknown.name) for unknown in node.unknowns}
        equations = node.equations.xreplace(shown)
        bounds = [
            relation(symbol, end, evaluate=False)
            for symbol, ends in zip(shown.values(), node.ranges, strict=True)
            for relation, end in zip((sp.Gt, sp.Lt), ends, strict=True)
            if not end.is_infinite
        ]
        lines = (*(equation(each, sp.S.Zero) for each in equations), *bounds)
        steps += [*solution_steps([equations, node.ranges]), Step("assumed", DEFINITION, lines)]
    return Steps(dict.fromkeys(steps))


@wraps(sp.Basic.subs)
def _subs(expr: sp.Expr, *rules: Any, **options: Any) -> sp.Expr:
    """A 0 for a parameter of a solution is a limit. SymPy would make 0 of lambda/kappa before any node could object."""
    pairs = [rules] if len(rules) == 2 else rules[0] if len(rules) == 1 else ()
    pairs = pairs.items() if isinstance(pairs, dict) else pairs if isinstance(pairs, list | tuple) else ()
    zeros = [old for old, new in pairs if isinstance(old, sp.Symbol) and isinstance(new, _NUMBERS) and not new]
    if zeros and (inside := in_equations(expr)):
        limits = {
            old: Vanishing.of(old) for old in zeros if old in inside and not (old.is_nonpositive or old.is_integer)
        }
        expr = sp.Basic.subs(expr, limits)
    return sp.Basic.subs(expr, *rules, **options)


_NUMBERS = int, float, sp.Number
sp.Expr.subs = _subs
