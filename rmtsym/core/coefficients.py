"""The Gaussian means of a function that a limit holds: as named numbers, and as fixed matrices of such numbers."""

from functools import cache, lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.printing.precedence import PRECEDENCE

import rmtsym

from .activations import t
from .arithmetic import DOUBLES, Arithmetic
from .errors import NotComputable
from .features import GaussianFeatures
from .matrices import Argument, MatrixNode
from .nonlinear import ENTRY
from .steps import equation
from .variables import DiagonalFunction

VARIANCE, BIAS = sp.Dummy("v", positive=True, dummy_index=4), sp.Dummy("m", real=True, dummy_index=4)
# Rounding leaves about this share of a function's second moment in a residual that is 0.
_ROUNDING = 1e-13
_DOUBLE_BITS = 57


class Recipe(NamedTuple):
    """A Gaussian mean of the last of the `functions`, which are formulas in t and in the `parameters`.

    With a `degree` it is that Hermite coefficient, the first one divided by the deviation. Otherwise it is an entry
    of the Cholesky factor of what the functions leave beyond their lines, in the last row and in this `column`.
    `definition` says the same in VARIANCE, BIAS and the parameters.
    """

    name: str
    functions: tuple[sp.Expr, ...]
    parameters: tuple[sp.Symbol, ...]
    degree: int | None
    column: int
    definition: sp.Expr


class GaussianMean(sp.Function):
    """Arguments: the variance and the mean of the Gaussian, then the parameters. It prints as its name alone."""

    recipe: ClassVar[Recipe]
    is_real = has_slow_evalf = True

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return gaussian_number, (self.recipe, *self.args)

    @property
    def definition(self) -> sp.Expr:
        return _written_out(self.recipe, self.args)

    @property
    def meaning(self) -> sp.Equality:
        # The variance that a line leaves of a polynomial is a difference of moments, in which most terms cancel.
        expanded = sp.sqrt(sp.expand(self.definition**2)) if self.is_nonnegative else self.definition
        return equation(self, min(self.definition, expanded, key=sp.count_ops))

    def _eval_is_nonnegative(self) -> bool | None:
        return (self.recipe.degree is None and self.recipe.column == len(self.recipe.functions) - 1) or None

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return self.definition.diff(symbol)

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return _as_float(self, prec) if self.is_number else None

    @classmethod
    def _should_evalf(cls, arg: sp.Expr) -> int:
        return -1

    def value(self, numbers: Arithmetic) -> Any:
        """At arguments that are numbers."""
        inner = {mean: mean.value(numbers) for arg in self.args for mean in arg.atoms(GaussianMean)}
        rule = {mean: _exact(value) for mean, value in inner.items()}
        return self.on_arrays(numbers, *(numbers.convert(arg.xreplace(rule)) for arg in self.args))

    @classmethod
    def on_arrays(cls, numbers: Arithmetic, *args: Any) -> Any:
        arrays = np.broadcast_arrays(*(np.asarray(arg, dtype=None if numbers is DOUBLES else object) for arg in args))
        if numbers is DOUBLES:
            table = np.stack([array.real.ravel() for array in arrays], axis=1).astype(float)
            return _in_doubles(cls.recipe, table.tobytes()).reshape(arrays[0].shape)[()]
        rows = zip(*(map(_exact, array.flat) for array in arrays), strict=True)
        return numbers.array(_to_digits(cls.recipe, row, numbers.digits) for row in rows).reshape(arrays[0].shape)[()]

    def _sympystr(self, printer: Any) -> str:
        return self.recipe.name

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return str(printer._print(sp.Symbol(self.recipe.name))) + (f"^{{{exp}}}" if exp else "")


def gaussian_number(recipe: Recipe, *args: sp.Expr) -> GaussianMean:
    return _kind(recipe)(*args, evaluate=False)


@cache
def _kind(recipe: Recipe) -> type[GaussianMean]:
    return type(recipe.name, (GaussianMean,), {"recipe": recipe})


def _written_out(recipe: Recipe, args: tuple[sp.Expr, ...]) -> sp.Expr:
    return recipe.definition.xreplace(dict(zip((VARIANCE, BIAS, *recipe.parameters), args, strict=True)))


def _exact(number: Any) -> sp.Rational:
    if not hasattr(number := number.real, "as_integer_ratio"):
        raise NotComputable("the Hermite coefficients of a function of the entries have no enclosure")
    return sp.Rational(*map(int, number.as_integer_ratio()))


@lru_cache(maxsize=1024)
def _as_float(mean: GaussianMean, bits: int) -> sp.Float:
    if bits > _DOUBLE_BITS:
        return sp.Float(_to_digits(mean.recipe, mean.args, 25 * (1 + bits // 75)), precision=bits)
    return sp.Float(float(mean.value(DOUBLES)), precision=bits)


@lru_cache(maxsize=4096)
def _to_digits(recipe: Recipe, args: tuple[sp.Expr, ...], digits: int) -> sp.Expr:
    return sp.Rational(str(rmtsym.evaluate(_written_out(recipe, args), {}, digits + 3)))


@lru_cache(maxsize=256)
def _in_doubles(recipe: Recipe, table: bytes) -> np.ndarray:
    """`table` has a row of arguments for each value."""
    rows, places = np.unique(np.frombuffer(table).reshape(-1, 2 + len(recipe.parameters)), axis=0, return_inverse=True)
    found = np.empty(len(rows))
    for parameters in {tuple(row) for row in rows[:, 2:]}:
        chosen, rule = (rows[:, 2:] == parameters).all(axis=1), dict(zip(recipe.parameters, parameters, strict=True))
        functions = [f.xreplace({x: sp.Rational(repr(float(y))) for x, y in rule.items()}) for f in recipe.functions]
        found[chosen] = _means(recipe, functions, np.sqrt(rows[chosen, 0].clip(0)), rows[chosen, 1])
    return found[places.ravel()]


def _means(recipe: Recipe, functions: list[sp.Expr], deviations: np.ndarray, means: np.ndarray) -> np.ndarray:
    if recipe.degree is not None:
        found = GaussianFeatures(functions[-1], deviations, means).coefficients(recipe.degree + 1)[-1]
        return np.asarray(_quotient(found, deviations) if recipe.degree == 1 else found)

    @cache
    def residual(function: sp.Expr) -> np.ndarray:
        features = GaussianFeatures(function, deviations, means)
        rest = features.second_moments - (features.coefficients(2) ** 2).sum(axis=0)
        return np.where(rest > _ROUNDING * features.second_moments, rest, 0)

    @cache
    def factor(row: int, column: int) -> np.ndarray:
        f, g = functions[row], functions[column]
        both = residual(f) if row == column else (residual(f + g) - residual(f) - residual(g)) / 2
        rest = both - sum(factor(row, k) * factor(column, k) for k in range(column))
        if row == column:
            return np.sqrt(np.where(rest > _ROUNDING * both, rest, 0))
        return _quotient(rest, factor(column, column))

    return factor(len(functions) - 1, recipe.column)


def _quotient(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)


class AlongSide(MatrixNode):
    """Made from a `function` of the entries of a Gaussian vector with this `covariance` and `mean`. It is fixed."""

    function = Argument[sp.Lambda](1)
    covariance, mean = Argument[sp.MatrixExpr](2), Argument[sp.MatrixExpr](3)
    precedence = PRECEDENCE["Atom"]

    @property
    def name(self) -> str:
        return str(self.args[0].name)

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.covariance.shape

    @property
    def meaning(self) -> sp.Equality:
        raise NotImplementedError

    def _eval_transpose(self) -> sp.MatrixExpr:
        return self

    def _sympystr(self, printer: Any) -> str:
        return self.name

    def _latex(self, printer: Any) -> str:
        return str(printer._print(sp.Symbol(self.name)))


class GaussianMeans(AlongSide):
    """The diagonal matrix of one `GaussianMean`, which `function` gives at the variance and the mean of each entry."""

    is_diagonal = True

    @property
    def meaning(self) -> sp.Equality:
        formula = self.function.expr.replace(lambda node: isinstance(node, GaussianMean), lambda node: node.definition)
        i = sp.Symbol("i", integer=True)
        law = {VARIANCE: MatrixElement(self.covariance, i, i), BIAS: MatrixElement(self.mean, i, 0)}
        return equation(sp.Indexed(self.name, i), formula.xreplace(law))


class FeatureKernel(AlongSide):
    """The second moments of the `function` of the entries."""

    positive = True

    @property
    def image(self) -> sp.Expr:
        return self.function.expr.xreplace({ENTRY: t})

    @property
    def meaning(self) -> sp.Equality:
        law = sp.Function("N")(self.mean, self.covariance)
        return equation(sp.Symbol(self.name), sp.Function("Kernel")(self.image, law))


class FeatureCovariance(FeatureKernel):
    """The covariance of the `function` of the entries, less that of its line unless `has_line`, and less `spike`.

    `variances` is its diagonal, and `spike` is a column u that stands for u u'.
    """

    variances, spike = Argument[sp.MatrixExpr](4), Argument[sp.MatrixExpr](5)
    has_line = Argument[sp.logic.boolalg.Boolean](6)

    @property
    def meaning(self) -> sp.Equality:
        law = sp.Function("N")(self.mean, self.covariance)
        whole = sp.Function("Cov" if self.has_line else "Cov_residual")(self.image, law)
        less = 0 if self.spike.is_ZeroMatrix else sp.Function("outer")(self.spike)
        return equation(sp.Symbol(self.name), whole - less)


def meanings(*exprs: sp.Basic) -> list[sp.Equality]:
    """What each named mean in `exprs` stands for."""
    found, waiting = set(), list(exprs)
    while waiting:
        if isinstance(node := waiting.pop(), GaussianMean | AlongSide):
            found.add(node)
        if isinstance(node, DiagonalFunction):
            waiting.append(node.function(node.diagonal.entry))
        elif not isinstance(node, AlongSide):
            waiting += node.args
    return [node.meaning for node in sorted(found, key=str)]
