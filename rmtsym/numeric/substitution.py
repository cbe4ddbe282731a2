"""One pass over an expression with numbers in it.

Matrices are in doubles, in balls or exact. Scalars are always exact SymPy numbers, so no sum cancels away and no power
overflows; with `digits`, each irrational one is rounded to a rational as it appears.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from functools import cache, reduce
from operator import add, matmul
from typing import TypeVar

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from ..core.activation_values import on_arrays
from ..core.activations import t
from ..core.arithmetic import DOUBLES
from ..core.block_matrices import Embedding
from ..core.checks import MAX_DEGREE, nodes
from ..core.coefficients import GaussianMean
from ..core.conditions import Semidefinite
from ..core.entrywise import DiagonalPart, Hadamard, IndexSum
from ..core.errors import InputError, NotComputable, RmtsymError
from ..core.fields import is_complex
from ..core.floats import without_floats
from ..core.laws import Atoms, Continuous, Law, Signed, SpectralLaw
from ..core.matrices import Ones
from ..core.matrix_function import EIGENVALUE, MatrixFunction, at_zero, not_real, undefined
from ..core.mean import Mean
from ..core.named import Named
from ..core.nonlinear import ENTRY, Entrywise
from ..core.parse import exact
from ..core.point_mean import PointMean
from ..core.reality import is_real
from ..core.samples import Average, Statistic
from ..core.scalars import Dot, LogDet, Provided, Tr
from ..core.solution import Solution
from ..core.truncated import Whole
from ..core.values import Blocks, Values
from ..core.variables import DiagonalFunction, Variable
from ..symbolic.algebra.lowering import lower
from ..symbolic.exact_numbers import simplest
from .digits import check_dense
from .enclosure.balls import Balls
from .exact_arrays import SPARE_BITS, Imprecise, balls, doubles, number, one_kind
from .rounding import Rounding, is_long
from .semidefinite import is_semidefinite
from .solutions.under_mean import SolvedAt, solved_at
from .stacks import Stack

# Blocks with more entries than this are worked in doubles when the values hold a float.
_FEW_ENTRIES = 2000
_SPARE_DIGITS = 40
_MOST_TERMS = 10_000
# Exact numbers grow with the size of a matrix, so that an array with more entries than this is tried in balls first.
_FEW_EXACT = 256
# A solution is a long fraction, so that beside one, exact sums grow slow far sooner.
_FEW_BESIDE_ROOTS = 12
# A rounding error could put the argument of one of these on the wrong side of a jump or a kink.
_JUMPS = sp.Piecewise, sp.sign, sp.Heaviside, sp.floor, sp.ceiling, sp.frac, sp.Mod, sp.arg, sp.Min, sp.Max

Result = TypeVar("Result")


class Substitution:
    """`in_doubles` keeps arrays of floats as they are; otherwise a float is the decimal that it prints.

    `sway` is that of the `Rounding`. Passes may keep in `shared` what doubles give them all alike. An exact pass
    that `is_proof` works out the mean of a power, and takes no jump on the strength of SymPy's floating point.
    """

    has_quick_means = False  # in doubles, for a caller that bounds their errors itself
    is_for_doubles = False  # so that a spectrum, whose digits are slow, is integrated in doubles

    def __init__(
        self,
        values: Values,
        digits: int | None,
        in_doubles: bool,
        in_balls: bool = False,
        *,
        sway: int = 1,
        shared: dict[sp.Expr, sp.Expr] | None = None,
        is_proof: bool = False,
        few: int = _FEW_EXACT,
    ) -> None:
        self.values, self.digits, self.in_doubles, self.in_balls = values, digits, in_doubles, in_balls
        self.rounding, self.is_rounded = Rounding(digits or _SPARE_DIGITS, sway), False
        self._shared, self._is_proof, self._few = {} if shared is None else shared, is_proof, few
        self.scalar = cache(self._scalar)
        self.matrix = cache(self._matrix)
        self._product = cache(self._product_of)
        # The eigenvalue that stands for each matrix given as a law, and the variables of sums and means.
        self.spectra: dict[sp.Dummy, Law] = {}
        self._bound: set[sp.Basic] = set()

    def _scalar(self, expr: sp.Basic) -> sp.Basic:
        if isinstance(expr, sp.Symbol):
            return expr if expr in self._bound else self._settled(exact_value(self.values[expr]))
        if isinstance(expr, sp.Float):
            self.is_rounded = True
            return without_floats(expr)
        if isinstance(expr, Tr | sp.Trace | LogDet | Dot | sp.Determinant | sp.MatrixExpr):
            value = self._shared[expr] if expr in self._shared else self._of_matrices(expr)
            # A Hermitian form is real, but for rounding.
            value = sp.re(value) if is_complex(expr) and is_real(expr) and value.is_number else value
            if self._is_in_doubles(expr) and not value.free_symbols:
                self._shared[expr] = value
            return self.rounding.moved(self._settled(value)) if self.in_balls else self._settled(value)
        if isinstance(expr, Provided):
            self.require(expr.condition, "the moment exists in this form only for")
            return sp.S.One
        if isinstance(expr, Whole):
            from .rates.values import value_of

            return self._settled(value_of(expr, self))
        if isinstance(expr, Named | GaussianMean):
            return self.scalar(expr.definition)
        if isinstance(expr, Solution):
            return self._solution(expr)
        if isinstance(expr, SolvedAt):
            args = [*map(self.scalar, expr.args)]
            return self._solution(expr.closed(*args)) if all(arg.is_number for arg in args) else expr.func(*args)
        if isinstance(expr, PointMean):
            raise NotComputable(
                f"{expr} is a mean over a new point: evaluate rs.expectation of it, or the result of rs.equivalent"
            )
        if isinstance(expr, Average):
            raise _still_random(expr)
        if isinstance(expr, AppliedUndef):
            return self._settled(exact_value(self.values[expr.name](*map(self.scalar, expr.args))))
        if isinstance(expr, sp.Piecewise):
            return self._first_case(expr.args)
        if isinstance(expr, sp.Sum | sp.Product) and (terms := self._terms(expr)) is not None:
            return (sp.Add if isinstance(expr, sp.Sum) else sp.Mul)(*terms)
        self._bound |= {expr.variable} if isinstance(expr, Mean) else set(getattr(expr, "bound_symbols", ()))
        # The conditions come first: where one fails, the formula may divide by zero.
        for factor in expr.args:
            if isinstance(factor, Provided):
                self.scalar(factor)
        if self.digits and isinstance(expr, sp.log) and isinstance(expr.args[0], sp.gamma):
            # SymPy writes loggamma(n) in this way, but gamma(n) itself may be too large to hold.
            expr = sp.loggamma(expr.args[0].args[0], evaluate=False) if expr.args[0].is_positive else expr
        args = [self.scalar(arg) for arg in expr.args]
        is_formula = isinstance(expr, sp.Add | sp.Mul | sp.Pow | sp.Function | sp.Min | sp.Max)
        if self.digits and is_formula and all(arg.is_number for arg in args):
            return self._applied(expr, args)
        if self._is_proof and isinstance(expr, (sp.Rel, *_JUMPS)) and all(arg.is_number for arg in args):
            args = [simplest(arg, 0) for arg in ([args[0] - args[1], sp.S.Zero] if expr.is_Relational else args)]
            self.is_rounded |= isinstance(expr, sp.arg) or not all(arg.is_Rational for arg in args)
        if is_long(expr.func, args):
            raise NotComputable(f"the exact value of {expr} is too long to write out here: ask for digits=")
        with _on_real_numbers(expr):
            return self._settled(expr.func(*args) if args else expr)

    def _terms(self, expr: sp.Sum | sp.Product) -> list[sp.Expr] | None:
        """Those of a sum or a product, if they are few enough to write out."""
        (index, *ends), *others = expr.limits
        first, last = map(self.scalar, ends) if not others else (sp.nan, sp.nan)
        if not (first.is_Integer and last.is_Integer and -1 <= last - first < _MOST_TERMS):
            return None
        return [self.scalar(expr.function.xreplace({index: sp.Integer(k)})) for k in range(first, last + 1)]

    def _solution(self, node: Solution) -> sp.Expr:
        from .solutions.roots import root_of

        if variables := tuple(sp.ordered(node.free_symbols & self._bound)):
            self._bound |= set(node.unknowns)
            return solved_at(node.func(*node.args[:2], *map(self.scalar, node.args[2:])), variables)
        root, is_exact = root_of(node, self.values, numbers_of).to_digits(int(node.index), self.rounding.digits + 3)
        if is_exact:
            return root
        self.is_rounded = self.rounding.is_slow = True
        self.rounding.is_algebraic = False
        return self.rounding.moved(root)

    def _applied(self, expr: sp.Expr, args: list[sp.Expr]) -> sp.Expr:
        with _on_real_numbers(expr):
            return self.rounding.applied(expr.func, args)

    def _first_case(self, cases: Sequence[sp.Tuple]) -> sp.Expr:
        """A case is evaluated only if it is reached. Inside a mean, a test may wait for its variable."""
        for k, (value, test) in enumerate(cases):
            if (holds := self.scalar(test)) == sp.true:
                return self.scalar(value)
            if holds != sp.false:
                return sp.Piecewise((self.scalar(value), holds), (self._first_case(cases[k + 1 :]), True))
        return sp.nan

    def require(self, condition: sp.Basic, complaint: str) -> None:
        """Refuses values at which `condition` fails. One on a symbol that has no value says nothing against them."""
        symbols = sorted(condition.free_symbols, key=str)
        if not all(symbol in self.values for symbol in symbols):
            return
        if isinstance(condition, Semidefinite):
            if not is_semidefinite(condition.matrix, Substitution(self.values, _SPARE_DIGITS, in_doubles=True)):
                raise InputError(f"the covariance {condition.matrix} has a negative eigenvalue at these values")
        elif not self.scalar(condition):
            given = ", ".join(f"{symbol} = {self.values[symbol]}" for symbol in symbols if symbol.is_Symbol)
            raise NotComputable(f"{complaint} {condition}" + (f", and here {given}" if given else ""))

    def _is_in_doubles(self, expr: sp.Expr) -> bool:
        """Whether an array of doubles bounds the accuracy of `expr`, and no scalar inside it can cancel."""
        if not self.in_doubles or not any(_is_array(self.values.get(symbol)) for symbol in expr.free_symbols):
            return False
        return not any(node.is_Function or (type(node) is sp.Add and not node.is_integer) for node in nodes(expr))

    def _settled(self, value: sp.Basic) -> sp.Basic:
        if not isinstance(value, sp.Expr) or value.is_Rational or value.free_symbols:
            return value
        value = value.replace(lambda part: isinstance(part, Mean), self._mean)
        return self.rounding.number(value) if self.digits and value.is_number else value

    def _mean(self, mean: Mean) -> sp.Expr:
        if mean.free_symbols:
            return mean
        if isinstance(mean.law, Atoms) and len(mean.law) <= 100:
            pairs = zip(mean.law.exact_values, mean.law.exact_probabilities, strict=True)
            return sp.Add(*(share * self._at(mean, value) for value, share in pairs))
        if self._is_proof and isinstance(mean.law, Continuous | Signed):
            terms = [term.as_coeff_exponent(mean.variable) for term in sp.Add.make_args(sp.expand(mean.integrand))]
            if all(not scale.free_symbols and k.is_Rational and mean.law.has_moment(k) for scale, k in terms):
                return sp.Add(*(scale * mean.law.moment(k) for scale, k in terms))
        from .means import mean_value, rounded_means

        self.is_rounded = self.rounding.is_slow = True
        self.rounding.is_algebraic = False
        if self.has_quick_means or (isinstance(mean.law, SpectralLaw) and (self.is_for_doubles or not self.digits)):
            return number(np.complex128(mean_value(mean, DOUBLES)))
        return self.rounding.moved(rounded_means(mean, self.rounding.digits))

    def _at(self, mean: Mean, point: sp.Expr) -> sp.Expr:
        """The integrand at an atom of the law."""
        inner = copy(self)
        inner.values, inner._bound = Values(self.values | {mean.variable: point}), self._bound - {mean.variable}
        inner.scalar = cache(inner._scalar)
        value = inner.scalar(mean.integrand)
        self.is_rounded |= inner.is_rounded
        return value

    def _of_matrices(self, expr: sp.Expr) -> sp.Expr:
        if isinstance(expr, sp.MatrixExpr):
            raise NotComputable(f"cannot evaluate a function of the matrix {expr}; use rs.tr, rs.dot or rs.logdet")
        if isinstance(expr, Dot):
            operands = [self.matrix(expr.left), self.matrix(expr.right)]
            return self._over_spectra(operands[0].inner(operands[1]), operands)
        matrix = expr.args[0]
        if isinstance(expr, sp.Determinant):
            return sp.Matrix(self.matrix(matrix).dense()).applyfunc(number).det()
        if isinstance(expr, LogDet):
            value = _guarded(self.matrix(matrix).logdet, expr, "is not real: the determinant is not positive")
            value = self._over_spectra(value, [self.matrix(matrix)])
            return value if is_real(matrix) or value.free_symbols else self._principal(self._settled(value))
        if _has_outer_product(matrix):
            return self.scalar(lower(expr).expr())
        if not isinstance(matrix, sp.MatMul) or len(factors := tuple(matrix.as_coeff_matrices()[1])) < 2:
            return self._over_spectra(self.matrix(matrix).trace(), [self.matrix(matrix)])
        # tr(L R) is a sum of products of entries, which saves the last multiplication.
        left, right = self._product(factors[: len(factors) // 2]), self._product(factors[len(factors) // 2 :])
        return self.scalar(matrix.as_coeff_matrices()[0]) * self._over_spectra(left.inner(right.T), [left, right])

    def _principal(self, logarithm: sp.Expr) -> sp.Expr:
        """The angles of the blocks add up, and that of the determinant lies between -pi and pi."""
        turns = sp.ceiling((sp.im(logarithm) / (2 * sp.pi) - sp.S.Half).evalf(self.rounding.digits))
        return logarithm - 2 * sp.pi * sp.I * turns

    def _over_spectra(self, value: sp.Expr, operands: list[Stack]) -> sp.Expr:
        """The mean over the eigenvalue of a matrix given as a law, which may meet only multiples of the identity."""
        found = [eigenvalue for eigenvalue in self.spectra if value.has(eigenvalue)]
        if len(found) > 1 or (found and any(stack.blocks.size > 1 for stack in operands)):
            raise NotComputable(
                f"{found[0].name} is given as a law, which says nothing of its eigenvectors, and it meets another "
                "matrix or vector in one product: give arrays or rs.Blocks"
            )
        return Mean(value, found[0], self.spectra[found[0]]) if found else value

    def _matrix(self, expr: sp.MatrixExpr) -> Stack:
        if isinstance(expr, sp.MatrixSymbol) or expr in self.values:
            return self._given(expr, self.values[expr])
        if isinstance(expr, sp.MatAdd):
            return reduce(add, map(self.matrix, expr.args))
        if isinstance(expr, sp.MatMul):
            scale, factors = expr.as_coeff_matrices()
            factor = self.scalar(scale)
            return self._product(tuple(factors)) if factor == 1 else self._product(tuple(factors)).scaled(factor)
        if isinstance(expr, sp.Transpose):
            return self.matrix(expr.arg).T
        if isinstance(expr, sp.Adjoint):
            return self.matrix(expr.arg).conjugate().T
        if isinstance(expr, Hadamard):
            return reduce(Stack.entrywise, self._operands(expr))
        if isinstance(expr, DiagonalPart):
            return self._diagonal_part(expr)
        if isinstance(expr, Entrywise):
            return self._entrywise(expr)
        if isinstance(expr, IndexSum):
            arrays = [stack.dense() for stack in self._operands(expr)]
            widest = reduce(lambda first, second: one_kind(first, second)[0], arrays)
            return Stack.of_array(expr.of_arrays([one_kind(array, widest)[0] for array in arrays]))
        if isinstance(expr, sp.MatPow):
            return self._power(expr.base, self.scalar(expr.exp))
        if isinstance(expr, MatrixFunction):
            return self._function(expr)
        if isinstance(expr, sp.DiagonalOf):
            return self.matrix(expr.arg).diagonal()
        if isinstance(expr, Embedding):
            return self._given(expr, expr.array(self.values.size))
        if isinstance(expr, sp.MatrixBase):
            return Stack.of_array(np.array(expr.applyfunc(self.scalar).tolist(), dtype=object))
        if isinstance(expr, sp.Identity | sp.ZeroMatrix | Ones | sp.OneMatrix):
            entry, (rows, cols) = sp.S(int(not expr.is_ZeroMatrix)), map(self.values.size, expr.shape)
            if 1 in (rows, cols) or (rows == cols and not isinstance(expr, sp.OneMatrix)):
                return Stack.of(np.full((1, 1, 1), entry), [max(rows, cols)], _layout(rows, cols))
            return self.matrix(Ones(expr.rows)).scaled(entry) @ self.matrix(Ones(expr.cols)).T
        if isinstance(expr, Variable | Statistic | Average | DiagonalFunction):
            raise _still_random(expr)
        if hasattr(expr, "written_out"):
            return self.matrix(expr.written_out())
        raise NotComputable(f"cannot evaluate {expr}: there is no rule for {type(expr).__name__}")

    def _diagonal_part(self, expr: DiagonalPart) -> Stack:
        """That of an outer product needs only its two vectors."""
        scale, factors = expr.body.as_coeff_matrices() if isinstance(expr.body, sp.MatMul) else (1, [expr.body])
        cut = next((k for k, factor in enumerate(factors[:-1], 1) if factor.cols == 1), 0)
        if not cut or expr.rows == 1:
            return self._operands(expr)[0].diagonal_part()
        self._refuse_laws(expr)
        column = self._product(tuple(factors[:cut])).entrywise(self._product(tuple(factors[cut:])).T)
        return Stack(column.blocks * np.eye(column.width, dtype=int), column.counts).scaled(self.scalar(scale))

    def _operands(self, expr: Hadamard | DiagonalPart | IndexSum | Entrywise) -> list[Stack]:
        self._refuse_laws(expr)
        return [self.matrix(matrix) for matrix in expr.operands]

    def _refuse_laws(self, expr: sp.MatrixExpr) -> None:
        for symbol in sorted(expr.atoms(sp.MatrixSymbol), key=str):
            if isinstance(self.values.get(symbol), Law):
                raise NotComputable(
                    f"{symbol} is given as a law, which says nothing of its eigenvectors, and {expr} depends on them: "
                    "give an array or rs.Blocks"
                )

    def _entrywise(self, node: Entrywise) -> Stack:
        entries = self._operands(node)[0].dense()
        self._bound.add(ENTRY)
        image = self.scalar(node.function.expr)
        if entries.dtype != object:
            found = on_arrays(image.xreplace({ENTRY: t}))(entries)
            is_real = np.isfinite(found).all()
        else:
            found = np.frompyfunc(lambda entry: self.scalar(image.xreplace({ENTRY: number(entry)})), 1, 1)(entries)
            is_real = not sp.Tuple(*found.flat).has(sp.I, sp.nan, sp.zoo, sp.oo, -sp.oo)
        if not is_real:
            raise NotComputable(f"{node.image} is not a real number at some entry of {node.matrix}")
        return Stack.of_array(found)

    def _product_of(self, factors: tuple[sp.MatrixExpr, ...]) -> Stack:
        """From the right, so that a vector is multiplied first; an outer product is made last."""
        if len(factors) == 1:
            return self.matrix(factors[0])
        cut = next((i for i, factor in enumerate(factors[:-1], 1) if factor.cols == 1), 1)
        return self._product(factors[:cut]) @ self._product(factors[cut:])

    def _power(self, base: sp.MatrixExpr, exponent: sp.Expr) -> Stack:
        if not exponent.is_real:
            raise NotComputable(f"the exponent of {base} must be real; it is {exponent}")
        if exponent == -1:
            return _guarded(self.matrix(base).inverse, base, "is singular, so it has no inverse")
        if exponent < 0:
            return self._power(sp.Inverse(base), -exponent)
        if exponent > MAX_DEGREE and self.matrix(base).is_exact:
            raise NotComputable(f"exact powers of {base} go up to {MAX_DEGREE:,}: give floats, and leave out digits")
        if exponent.is_Integer and exponent > 1:
            half = self.matrix(sp.MatPow(base, exponent // 2))
            return reduce(matmul, [half, half, *[self.matrix(base)] * int(exponent % 2)])
        if exponent.is_Integer:
            return self.matrix(base if exponent else sp.Identity(base.rows))
        stack = self.matrix(base)
        if stack.is_exact and stack.width == 1:
            if any(entry.is_negative for entry in stack.blocks.flat):
                raise NotComputable(f"the power {exponent} of {base} needs a positive semi-definite matrix")
            powers = [self.scalar(sp.Pow(entry, exponent, evaluate=False)) for entry in stack.blocks.flat]
            return replace(stack, blocks=np.array(powers).reshape(stack.blocks.shape))
        root = stack.root(exponent, self.rounding.digits + 5)
        self.is_rounded = True
        if not stack.is_exact:
            return root
        self.rounding.is_slow |= stack.width > 4
        return replace(root, blocks=np.array([*map(self._moved_root, stack.blocks, root.blocks)]))

    def _function(self, node: MatrixFunction) -> Stack:
        stack = self.matrix(node.matrix)
        self._bound.add(EIGENVALUE)
        image = self.scalar(node.image)

        def at(eigenvalue: sp.Expr) -> sp.Expr:
            value = self.scalar(at_zero(image) if eigenvalue == 0 else _held(image, eigenvalue))
            is_lost = value.has(sp.I) and not (image.has(sp.I) or eigenvalue.has(sp.I))
            if is_lost or value.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
                raise undefined(node)
            return value

        if stack.is_exact and stack.width == 1:
            return replace(stack, blocks=np.frompyfunc(at, 1, 1)(stack.blocks))
        result = stack.function(at, self.rounding.digits + 5)
        if result is None:
            raise not_real(node)
        self.is_rounded = True
        if not result.is_exact:
            return result
        self.rounding.is_slow, self.rounding.is_algebraic = True, False
        return replace(result, blocks=np.array([*map(self._moved_root, stack.blocks, result.blocks)]))

    def _moved_root(self, matrix: np.ndarray, root: np.ndarray) -> np.ndarray:
        """Each entry of a root is right next to the largest, or is 0 because no chain of entries links its indices."""
        linked = (matrix != 0) | np.eye(len(matrix), dtype=bool)
        for _ in range(len(matrix).bit_length()):
            linked = linked @ linked
        size = max(abs(part) for entry in root.flat for part in entry.as_real_imag())
        return np.where(linked, np.frompyfunc(lambda entry: self.rounding.moved(entry, size), 1, 1)(root), sp.S.Zero)

    def _given(self, symbol: sp.MatrixExpr, value: np.ndarray | Blocks | Law) -> Stack:
        if isinstance(value, Law):
            eigenvalue = sp.Dummy(symbol.name, positive=True)
            self.spectra[eigenvalue] = value
            self._bound.add(eigenvalue)
            return Stack.of(np.full((1, 1, 1), eigenvalue), [self.values.size(symbol.rows)])
        if isinstance(value, Blocks):
            layout, number = _layout(*symbol.shape), len(value.counts)
            blocks = self._entries(value.blocks, not self.in_doubles or value.blocks.size <= _FEW_ENTRIES)
            blocks = blocks if blocks.ndim == 3 else blocks.reshape(number, -1, 1)
            return Stack.of(blocks.mT if layout == "row" else blocks, value.counts, layout)
        if self.in_balls and value.size > self._few:
            return Stack.of_array(balls(self._entries(value, True) if value.dtype == object else value))
        return Stack.of_array(self._entries(value, not self.in_doubles))

    def _entries(self, array: np.ndarray, exactly: bool) -> np.ndarray:
        if not exactly:
            return (
                array if array.dtype.kind in "fc" else doubles(array) if array.dtype == object else array.astype(float)
            )
        return np.array([self._settled(exact_value(entry)) for entry in array.ravel().tolist()]).reshape(array.shape)


def to_digits(
    compute: Callable[[Substitution], Result],
    expr: sp.Basic,
    values: Values,
    digits: int,
    sway: int = 1,
    near_root: bool = False,
) -> Result:
    """What `compute` makes of a pass over `expr`: with large arrays in balls, or exact if that loses digits."""
    check_dense(values.values())
    few = _FEW_BESIDE_ROOTS if near_root or expr.has(Solution) else _FEW_EXACT
    if any(np.size(value) > few for value in values.values()) and not expr.has(*_JUMPS, AppliedUndef):
        with suppress(Imprecise), Balls(digits + SPARE_BITS // 3).active():
            return compute(Substitution(values, digits, in_doubles=False, in_balls=True, sway=sway, few=few))
    return compute(Substitution(values, digits, in_doubles=False, sway=sway))


def numbers_of(
    exprs: Sequence[sp.Expr], values: Values, digits: int, sway: int, in_doubles: bool
) -> tuple[list[sp.Expr], bool]:
    """One pass for the solver of a solution: the value of each scalar, and whether any was rounded."""

    def compute(run: Substitution) -> tuple[list[sp.Expr], bool]:
        return [*map(run.scalar, exprs)], bool(run.rounding.count)

    if in_doubles:
        run = Substitution(values, digits, in_doubles=True)
        run.has_quick_means = True
        return compute(run)
    return to_digits(compute, sp.Tuple(*exprs), values, digits, sway, near_root=True)


@contextmanager
def _on_real_numbers(expr: sp.Basic) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        if isinstance(error, RmtsymError) or not isinstance(expr, sp.Rel | sp.Min | sp.Max | sp.Heaviside):
            raise
        raise NotComputable(f"{expr} compares numbers that are complex or undefined at these values") from None


def _held(image: sp.Expr, eigenvalue: sp.Expr) -> sp.Expr:
    """Not worked out, so that each step is rounded by the pass."""
    with sp.evaluate(False):
        return image.xreplace({EIGENVALUE: eigenvalue})


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype != object


def exact_value(value: object) -> sp.Expr:
    if isinstance(value, complex):
        return exact_value(value.real) + sp.I * exact_value(value.imag)
    if isinstance(value, float | int):
        return sp.Rational(repr(float(value))) if isinstance(value, float) else sp.Integer(value)
    return value if isinstance(value, sp.Expr) and not value.has(sp.Float) else exact(value)


def _layout(rows: object, cols: object) -> str:
    return "diagonal" if rows == cols else "column" if cols == 1 else "row"


def _has_outer_product(matrix: sp.MatrixExpr) -> bool:
    if isinstance(matrix, sp.MatMul) and any(factor.cols == 1 for factor in matrix.as_coeff_matrices()[1][:-1]):
        return True
    is_polynomial = isinstance(matrix, sp.MatAdd | sp.MatMul | sp.Transpose)
    is_polynomial |= isinstance(matrix, sp.MatPow) and bool(matrix.exp.is_Integer and matrix.exp > 0)
    return is_polynomial and any(_has_outer_product(arg) for arg in matrix.args if arg.is_Matrix)


def _guarded(operation: Callable[[], Stack | sp.Expr], subject: sp.Expr, reason: str) -> Stack | sp.Expr:
    try:
        return operation()
    except (ZeroDivisionError, np.linalg.LinAlgError, sp.matrices.exceptions.NonInvertibleMatrixError):
        raise NotComputable(f"{subject} {reason}") from None


def _still_random(expr: sp.Expr) -> InputError:
    return InputError(f"{expr} is random: take rs.expectation first, or draw it with rs.draw")
