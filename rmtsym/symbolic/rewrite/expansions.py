"""The coefficients in the expansion of a function about Gaussian entries: as scalars, or along an uneven side."""

from functools import cache
from itertools import count

import sympy as sp

from ...core.activations import t
from ...core.coefficients import (
    BIAS,
    VARIANCE,
    AlongSide,
    FeatureCovariance,
    FeatureKernel,
    GaussianMean,
    GaussianMeans,
    Recipe,
    gaussian_number,
)
from ...core.entrywise import DiagonalPart
from ...core.kinks import followed
from ...core.matrices import Ones
from ...core.nonlinear import ENTRY
from ...core.scalars import Tr
from ...core.variables import DiagonalFunction, RandomDiagonal
from ..hermite import gaussian_mean, hermite_coefficient
from .arguments import Preactivation, refusal

_STEMS = "alpha", "gamma", "nu", "omega", "chi", "psi"


class Names:
    """Names that are not `taken`. Equal functions of equal laws share one stem."""

    def __init__(self, taken: set[str]) -> None:
        self._taken = set(taken)
        self.stem = cache(self._stem)

    def new(self, name: str) -> str:
        while name in self._taken:
            name += "'"
        self._taken.add(name)
        return name

    def _stem(self, *key: object) -> str:
        used = {name.split("_")[0] for name in self._taken}
        stem = next(name for k in count() for x in _STEMS if (name := x + "'" * k) not in used)
        return self.new(stem)


class HermiteExpansion:
    """Of the last of the `functions` of `argument`, whose columns are alike. `is_even` takes its rows to be so too.

    Each coefficient is a diagonal matrix: a multiple of the identity, unless the rows differ.
    """

    def __init__(self, functions: tuple[sp.Expr, ...], argument: Preactivation, is_even: bool, names: Names) -> None:
        self._functions, self._argument, self._identity = functions, argument, sp.Identity(argument.matrix.rows)
        self._covariance = argument.variance * self._identity if is_even else argument.covariances[0]
        self._bias = argument.biases[0]
        self._stem = names.stem(functions, self._covariance if not is_even else argument.variance, self._bias)
        self._diagonals = _random_diagonals(self._covariance) | _random_diagonals(self._bias)
        self._variance, self._mean = _entry(self._covariance), _entry(self._bias)
        if len(self._diagonals) > 1 or (self._diagonals and None in (self._variance, self._mean)):
            raise refusal(
                argument.node,
                "a random diagonal or a random bias meets another, or a fixed matrix, along one side. Give it as a "
                "fixed matrix or vector",
            )

    def hermite(self, degree: int) -> sp.MatrixExpr:
        """That of degree 1 is divided by the deviation, so that it multiplies the argument."""
        return self._along(f"{self._stem}_{degree}", self._functions[-1:], degree, 0)

    def residuals(self) -> list[sp.MatrixExpr]:
        """The factors on a standard noise for each function so far, which give it the right covariance with each."""
        names = [*(f"{self._stem}_r{k}" for k in range(1, len(self._functions))), f"{self._stem}_r"]
        return [self._along(name, self._functions, None, column) for column, name in enumerate(names)]

    def spike(self) -> sp.MatrixExpr:
        """Between correlated rows, the squares of the correlations have a mean. It makes u u' of this column u."""
        rows, correlations = self._identity.rows, DiagonalPart(self._covariance).inv() * self._covariance
        return sp.sqrt(Tr(correlations * correlations) - rows) / rows * self.hermite(2) * Ones(rows)

    def root(self, spike: sp.MatrixExpr, has_line: bool) -> sp.MatrixExpr:
        """The root of the covariance between correlated rows: of the residuals, or of the whole function."""
        if len(self._functions) > 1:
            raise refusal(
                self._argument.node,
                "the same argument stands under two functions that are not one even and one odd, and a fixed matrix "
                "mixes its rows. If that matrix is diagonal, write it as rs.diagonal_part(D)",
            )
        function = sp.Lambda(ENTRY, self._functions[0].xreplace({t: ENTRY}))
        variances = self.residuals()[0] ** 2 + int(has_line) * self.hermite(1) ** 2 * self._covariance
        name = f"{'Phi' if has_line else 'Psi'}_{self._stem}"
        return sp.MatPow(self._node(FeatureCovariance, name, function, variances, spike, sp.S(has_line)), sp.S.Half)

    def kernel_root(self) -> sp.MatrixExpr:
        """That of the second moments between the rows."""
        function = sp.Lambda(ENTRY, self._functions[-1].xreplace({t: ENTRY}))
        return sp.MatPow(self._node(FeatureKernel, f"K_{self._stem}", function), sp.S.Half)

    def _along(self, name: str, functions: tuple[sp.Expr, ...], degree: int | None, column: int) -> sp.MatrixExpr:
        def at(variance: sp.Expr, mean: sp.Expr) -> sp.Expr:
            return named(name, functions, degree, column, variance, mean)

        if self._diagonals:
            (diagonal,) = self._diagonals
            formula = at(self._variance, self._mean)
            if formula.has(ENTRY):
                return diagonal.apply(lambda entry: formula.xreplace({ENTRY: entry}))
        else:
            formula = at(self._variance or VARIANCE, BIAS if self._mean is None else self._mean)
        if not formula.has(VARIANCE, BIAS):
            return formula * self._identity
        return self._node(GaussianMeans, name, sp.Lambda((VARIANCE, BIAS), formula))

    def _node(self, kind: type[AlongSide], name: str, function: sp.Lambda, *rest: sp.Basic) -> sp.MatrixExpr:
        return kind(sp.core.symbol.Str(name), function, self._covariance, self._bias, *rest)


def named(
    name: str, functions: tuple[sp.Expr, ...], degree: int | None, column: int, variance: sp.Expr, mean: sp.Expr
) -> sp.Expr:
    """A `GaussianMean`, or its value if that is a rational number."""
    parts = list(sp.ordered({part for function in functions for part in _parameters(function)}))
    symbols = [
        sp.Dummy(f"k_{k}", dummy_index=4, **{"positive" if part.is_positive else "real": True})
        for k, part in enumerate(parts)
    ]
    functions = tuple(function.xreplace(dict(zip(parts, symbols, strict=True))) for function in functions)
    law = variance if variance.is_Rational else VARIANCE, mean if mean.is_Rational else BIAS
    definition = _hermite(functions[-1], degree, *law) if degree is not None else _factor(functions, column, *law)
    if definition.is_Rational:
        return definition
    return gaussian_number(Recipe(name, functions, tuple(symbols), degree, column, definition), variance, mean, *parts)


@cache
def _hermite(function: sp.Expr, degree: int, variance: sp.Expr, mean: sp.Expr) -> sp.Expr:
    deviation = sp.sqrt(variance)
    if not deviation.is_Rational and variance.is_Rational:
        return _hermite(function, degree, VARIANCE, mean).xreplace({VARIANCE: variance})
    if mean == 0 and symmetry(function) == (-1) ** (degree + 1):
        return sp.S.Zero
    found = hermite_coefficient(function, degree, deviation, mean)
    return sp.factor_terms(sp.expand_mul(found / deviation if degree == 1 else found))


@cache
def _factor(functions: tuple[sp.Expr, ...], column: int, variance: sp.Expr, mean: sp.Expr) -> sp.Expr:
    """The entry in the last row of Cholesky's factor."""
    f, g, law = functions[-1], functions[column], (variance, mean)
    if mean == 0 and (symmetry(f) or 0) * (symmetry(g) or 0) == -1:
        both = sp.S.Zero
    else:
        lines = _hermite(f, 0, *law) * _hermite(g, 0, *law) + variance * _hermite(f, 1, *law) * _hermite(g, 1, *law)
        both = gaussian_mean(f * g, sp.sqrt(variance), mean) - lines
    above = functions[: column + 1]
    rest = both - sum(_factor(functions, k, *law) * _factor(above, k, *law) for k in range(column))
    if above == functions:
        return sp.sqrt(rest)
    return rest / pivot if (pivot := _factor(above, column, *law)) != 0 else pivot


@cache
def symmetry(function: sp.Expr) -> int | None:
    """1 for an even function and -1 for an odd one, where SymPy sees it at once."""
    mirrored = function.xreplace({t: -t})
    return next((sign for sign in (1, -1) if sp.expand_mul(function - sign * mirrored) == 0), None)


def asymptote(function: sp.Expr) -> sp.Expr | None:
    """The slope of the line from which the function stays at a bounded distance as t grows, if there is one."""

    def sign(switch: sp.Expr) -> int:
        return 1 if sp.limit(switch, t, sp.oo) > 0 else -1

    try:
        far = followed(function, sign)
        slope = sp.limit(far / t, t, sp.oo)
        rest = sp.limit(far - slope * t, t, sp.oo) if slope.is_finite and not slope.has(sp.AccumBounds) else sp.oo
    except (NotImplementedError, ValueError, TypeError, sp.PoleError):
        return None
    return None if rest.has(sp.oo, -sp.oo, sp.zoo, sp.nan, sp.Limit) else slope


def _parameters(expr: sp.Basic) -> set[sp.Expr]:
    """The largest parts of a function that hold a symbol, but not its argument."""
    if not expr.has(t) and isinstance(expr, sp.Expr):
        return {expr} if expr.free_symbols or expr.has(GaussianMean) else set()
    return set().union(*map(_parameters, expr.args))


def _random_diagonals(matrix: sp.MatrixExpr) -> set[RandomDiagonal]:
    """Other than those in a scalar."""
    if isinstance(matrix, RandomDiagonal):
        return {matrix}
    return set().union(*(_random_diagonals(arg) for arg in matrix.args if arg.is_Matrix))


def _entry(matrix: sp.Expr) -> sp.Expr | None:
    """Any entry of a diagonal matrix or of a column, with ENTRY for that of its random diagonal; or None."""
    if not matrix.is_Matrix:
        return matrix
    if isinstance(matrix, sp.Identity | Ones | sp.ZeroMatrix):
        return sp.S(int(not matrix.is_ZeroMatrix))
    if isinstance(matrix, RandomDiagonal | DiagonalFunction):
        return matrix.function(ENTRY) if isinstance(matrix, DiagonalFunction) else ENTRY
    operation = {sp.MatAdd: sp.Add, sp.MatMul: sp.Mul, sp.MatPow: sp.Pow, sp.Inverse: sp.Pow}.get(type(matrix))
    parts = [*map(_entry, matrix.args)] if operation else [None]
    is_plain = all(arg.is_square or arg.cols == 1 for arg in matrix.args if arg.is_Matrix)
    return operation(*parts) if operation and is_plain and None not in parts else None
