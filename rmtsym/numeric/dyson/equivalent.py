"""A deterministic equivalent: from a scalar function of random matrices to its fixed-point equations."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import sympy as sp

import rmtsym

from ...core.checks import check, is_random, nodes, variables
from ...core.entrywise import is_entrywise
from ...core.errors import InputError, NotComputable
from ...core.latex import latex
from ...core.limit_of import LimitOf
from ...core.point_mean import PointMean
from ...core.samples import ScalarAverage
from ...core.solution import solution_steps
from ...core.steps import Step, Steps, equation
from ...core.types import Expression, Value
from ...core.value_of import holds_value
from ...core.values import resolve
from ...symbolic.dyson.formulas import Formulas
from ...symbolic.dyson.large_sizes import at_large_sizes
from ...symbolic.dyson.leading import leading_order
from ...symbolic.dyson.limit import Asymptotic, Limit
from ...symbolic.dyson.new_point import with_new_points, without_new_points
from ...symbolic.dyson.presentation import Presentation
from ...symbolic.dyson.sizes import all_sizes
from ...symbolic.orders import as_fraction, as_order
from ...symbolic.rewrite.entrywise import Rewriting
from ...symbolic.rewrite.functions import needs_expansion
from ...symbolic.rewrite.orders import with_rewriting
from ...symbolic.substitutions import substituted
from .guard import Guard
from .parameters import Parameters, stand_ins
from .profiles.scalars import ProfileScalars
from .provisos import check_rewriting
from .results import evaluate_results, over_grid
from .rewritten_orders import check_sums

_ANY_SIZE = 10**6  # for a size that the limit does not depend on


class Orders(NamedTuple):
    """Exponents of p: of a limit, of the mean less that limit, and of the spread about the mean. -oo stands for 0."""

    value: Expression
    error: Expression
    fluctuation: Expression

    def _repr_markdown_(self) -> str:
        return ", ".join(f"{name} ${latex(as_order(float(order)))}$" for name, order in self._asdict().items())


def _arithmetic(operation: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[..., "Equivalent"]:
    def method(self: "Equivalent", other: Any) -> Any:
        if isinstance(other, sp.MatrixExpr) or holds_value(other):
            return operation(other, self._sympy_()) if reflected else operation(self._sympy_(), other)
        is_list = isinstance(other, Equivalent) and other.several
        if isinstance(other, np.ndarray):
            raise InputError("an equivalent takes arithmetic with scalars: write a symbol, and give it the array")
        lefts, rights = self.sources, other.sources if is_list else [check(other)]
        if self.several and is_list and len(lefts) != len(rights):
            raise InputError(f"one equivalent has {len(lefts)} entries, and the other {len(rights)}")
        if any(right.is_Matrix for right in rights):
            raise InputError(f"an equivalent takes arithmetic with scalars, and {other} is a matrix")
        pairs = ((lefts[k % len(lefts)], rights[k % len(rights)]) for k in range(max(len(lefts), len(rights))))
        return self._like([operation(b, a) if reflected else operation(a, b) for a, b in pairs], is_list)

    return method


class Equivalent(Presentation):
    """The deterministic equivalent of one scalar, or of several over one system.

    Arithmetic and `subs` act on the random scalars and derive the limit again, so that its orders are judged afresh.
    """

    has_costly_digits = False
    # SymPy and NumPy leave their operators to one that has these.
    _op_priority, __array_ufunc__ = 100, None

    __add__, __radd__ = _arithmetic(operator.add), _arithmetic(operator.add, True)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __mul__, __rmul__ = _arithmetic(operator.mul), _arithmetic(operator.mul, True)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv), _arithmetic(operator.truediv, True)
    __pow__, __rpow__ = _arithmetic(operator.pow), _arithmetic(operator.pow, True)

    def __init__(self, sources: Sequence[sp.Expr], several: bool, rewriting: Rewriting) -> None:
        self._stand_ins, self.several, self._rewriting = stand_ins(sources), several, rewriting
        system, self._exprs, estimates = leading_order(rewriting.plain)
        self._estimates = with_rewriting(rewriting, estimates)
        super().__init__(system, sources, at_large_sizes(system, self._exprs, self._estimates))

    def __neg__(self) -> "Equivalent":
        return self * -1

    def __abs__(self) -> "Equivalent":
        return self._like([*map(abs, self.sources)])

    def _sympy_(self) -> sp.Expr:
        if self.several:
            raise InputError("this is the equivalent of a list: apply the function to each scalar, in rs.equivalent")
        return LimitOf(self.sources[0])

    def subs(self, *rules: Any, simultaneous: bool = False) -> "Equivalent":
        """With parameters, fixed matrices or sizes replaced, as by SymPy's ``subs``. A ridge of 0 is its limit."""
        return self._like(substituted(self.sources, rules, simultaneous))

    def _like(self, sources: list[sp.Expr], several: bool = False) -> "Equivalent":
        return rmtsym.equivalent(sources if self.several or several else sources[0])

    def _with_solutions(self, formula: Any) -> Any:
        return formula.xreplace({symbol: node for node, symbol in self._stand_ins.items()})

    @cached_property
    def as_printed(self) -> tuple[Formulas, list[sp.Basic]]:
        formulas, conditions = super().as_printed
        return formulas.mapped(self._with_solutions), conditions

    @property
    def equations(self) -> list[sp.Equality]:
        """One fixed-point equation for each unknown."""
        return [equation(line.lhs, self._with_solutions(line.rhs)) for line in super().equations]

    @property
    def definitions(self) -> list[sp.Equality]:
        """The named matrices and scalars of the formulas, each after those that it uses."""
        return [equation(line.lhs, self._with_solutions(line.rhs)) for line in super().definitions]

    @property
    def orders(self) -> Orders | tuple[Orders, ...]:
        """The exponents of p in the value, in its error and in its fluctuation; a tuple if several were asked for."""
        return self._as_asked([Orders(*map(as_fraction, estimate)) for estimate in self._estimates])

    @property
    def value(self) -> Expression:
        """The equivalent, in the unknowns and the named matrices; a tuple if several were asked for."""
        return self._as_asked([*map(self._with_solutions, self.display.values)])

    @property
    def unfolded(self) -> Expression:
        """`value` with its named scalars written out."""
        values = [*map(self._with_solutions, self.display.values)]
        for line in reversed(self.definitions):
            values = values if line.lhs.is_Matrix else [value.xreplace({line.lhs: line.rhs}) for value in values]
        return self._as_asked(values)

    @property
    def steps(self) -> Steps:
        relations = [Asymptotic(left, right, evaluate=False) for left, _, right in self.headlines()]
        return Steps([*solution_steps(self.sources), *self.steps_with(Step("derived", "To leading order,", relations))])

    def system_steps(self) -> list[Step]:
        return self._rewriting.with_steps(super().system_steps())

    def headlines(self) -> list[tuple[sp.Basic, str, sp.Basic]]:
        # A limit of 0 says nothing of the size of a draw, so its order stands beside it.
        gaps = (estimate.gap for estimate in self._estimates)
        values = (
            as_order(gap) if value == 0 else value for value, gap in zip(self.as_printed[0].values, gaps, strict=True)
        )
        return [(label, "~", value) for label, value in zip(self.labels, values, strict=True)]

    def __repr__(self) -> str:
        gaps = ", ".join(str(as_order(estimate.gap)) for estimate in self._estimates)
        return f"{super().__repr__()}\n  {'within':<11}  {gaps}"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_guard"}

    @cached_property
    def _guard(self) -> Guard:
        return Guard(self.system, self._exprs, self.results)

    def fixed_point(self, values: Mapping[Any, Any], digits: int | None = None) -> dict[Expression, Value]:
        """The value of each of `unknowns`."""
        check_rewriting(self._rewriting, values)
        results = [self.display.symbols[unknown] for unknown in self.unknowns]
        compute = partial(evaluate_results, Limit(self.system, self.sources, results), self._guard)
        numbers = Parameters(self.sources, self._stand_ins, compute)(self._with_idle_sizes(values), digits)
        return dict(zip(self.unknowns, numbers, strict=True))

    def _as_asked(self, results: Any) -> Any:
        return tuple(results) if self.several else results[0]

    def _derivative(self, variable: sp.Basic, differentiate: Callable[[sp.Expr], sp.Expr]) -> "Equivalent":
        """The scalars are analytic in a parameter, so the derivative of the limit is the limit of the derivative."""
        written = self._rewriting.sources if self._rewriting.is_needed else self._exprs
        pairs = zip(self.sources, written, strict=True)
        exprs = [
            self._with_solutions(expr) if source.has(PointMean, ScalarAverage) else source for source, expr in pairs
        ]
        laws = [arg for expr in exprs for each in variables(expr) for arg in each.args]
        if is_random(variable) or sp.Tuple(*laws, *all_sizes(exprs)).has(variable):
            raise NotComputable(
                f"{variable} is a size, is random, or belongs to the law of a random variable. To differentiate in a "
                "parameter of a law, write the variable with standard noise, as in mu + s*rs.gaussian('z', 0, I). "
                "For a ratio of sizes, write the fixed point with rs.solution, and differentiate that formula"
            )
        return self._like([differentiate(expr) for expr in exprs])

    def _evaluate(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        numbers = Parameters(self.sources, self._stand_ins, self._solved)(self._with_idle_sizes(values), digits)
        if isinstance(numbers, np.ndarray):
            numbers = np.moveaxis(numbers, -1, 0)
        return self._as_asked(numbers)

    def _solved(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        check_rewriting(self._rewriting, values)
        check_sums(self._rewriting, self, self._guard, values)
        compute = partial(evaluate_results, self, self._guard, digits=digits)
        return over_grid(self, values, compute, together=self._guard if digits is None else None)

    def _with_idle_sizes(self, values: Mapping[Any, Any]) -> Mapping[Any, Any]:
        """Once p is c n, the limit may hold c alone. Then n needs no value."""
        if self._idle_sizes and (missing := self._idle_sizes - resolve(sp.Tuple(*self.sources), values).keys()):
            return {**values, **dict.fromkeys(missing, _ANY_SIZE)}
        return values

    @cached_property
    def _idle_sizes(self) -> set[sp.Symbol]:
        whole = sp.Tuple(*self.sources)
        sizes = sp.Tuple(*(size for node in nodes(whole) if node.is_Matrix for size in node.shape))
        if all(symbol.is_integer for symbol in sizes.free_symbols):
            return set()
        shown = sp.Tuple(*map(self._with_solutions, self.display.values), *self.equations, *self.definitions)
        return {size for size in sizes.free_symbols if size.is_integer and not shown.has(size)}


class ProfileEquivalent(Equivalent):
    """One that holds a variance profile, so that its unknowns are vectors."""

    def __init__(self, sources: Sequence[sp.Expr], several: bool, rewriting: Rewriting) -> None:
        self._stand_ins, self.several, self._rewriting = stand_ins(sources), several, rewriting
        self.sources, self._scalars = tuple(sources), ProfileScalars(rewriting)
        self._estimates, self.conditions = self._scalars.estimates, []

    @cached_property
    def display(self) -> Formulas:
        return self._scalars.display

    def system_steps(self) -> list[Step]:
        return self._rewriting.with_steps(self._scalars.system_steps())

    def fixed_point(self, values: Mapping[Any, Any], digits: int | None = None) -> dict[Expression, Value]:
        check_rewriting(self._rewriting, values)
        found = self._scalars.fixed_point(values, digits)
        return dict(zip(self.unknowns, found.values(), strict=True))

    def in_terms_of(self, meanings: Mapping[Any, Any] | None = None, /, **by_name: Any) -> Self:
        raise NotComputable("the equations of a variance profile are not restated in other letters; rename is allowed")

    def _solved(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        check_rewriting(self._rewriting, values)
        return self._scalars.numbers(values, digits)


def rational_equivalent(sources: Sequence[sp.Expr], several: bool) -> Equivalent:
    exprs = sp.Tuple(*sources).xreplace(stand_ins(sources))
    if is_entrywise(exprs):
        # A function of a new point brings noise of its own, which is averaged over with that point.
        exprs = [*map(with_new_points if needs_expansion(exprs) else without_new_points, exprs)]
    rewriting = Rewriting(exprs)
    return (ProfileEquivalent if rewriting.has_profile else Equivalent)(sources, several, rewriting)
