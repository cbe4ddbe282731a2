"""The exact law of a statistic that is quadratic in one Gaussian vector."""

from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction
from functools import reduce
from typing import Any

import gmpy2
import numpy as np
import sympy as sp
from flint import ctx

from ..core.checks import check, variables
from ..core.errors import InputError
from ..core.fields import is_complex
from ..core.steps import Step, Steps, equation
from ..core.text import Prose
from ..core.values import resolve
from ..core.variables import with_class
from ..symbolic.quadratic import quadratic_form
from .chisquare import GeneralisedChiSquare
from .digits import MAX_DIGITS, Digits, Effort, confirmed
from .eigen import Array, diagonalise
from .evaluate import check_laws
from .exact_arrays import SPARE_BITS, Imprecise, as_real, balls, doubles, is_balls, real_and_imaginary
from .precision import Multiprecision, middle
from .stacks import Stack
from .substitution import Substitution, to_digits


class QuadraticLaw(GeneralisedChiSquare):
    """The law of `statistic`, a polynomial of degree 2 in one Gaussian vector, at `values` as for `rs.evaluate`.

    In a complex vector it must be a real Hermitian form, with or without linear terms.
    `given` is the class of a new point. Without `digits`, the weights come from an eigendecomposition in doubles.
    """

    def __init__(self, statistic: sp.Expr, values: Mapping[Any, Any], given: int | None = None) -> None:
        self.form = quadratic_form(statistic, given)
        self._is_circular = any(x.field == "complex" for x in variables(check(statistic)))
        self._is_complex = is_complex(check(statistic))
        self._values = resolve(sp.Tuple(statistic, *self.form), values)
        check_laws([with_class(check(statistic), given)], values)
        self._laws: dict[int, GeneralisedChiSquare] = {}
        parts = self._parts(Substitution(self._values, 60, in_doubles=True))
        # Runs of equal entries come exact, and may be so long that rounding one weight would move the mean.
        in_runs = parts[0].ndim == 1 and parts[0].dtype == object
        super().__init__(*(_precise_parameters(*parts, digits=30) if in_runs else _rough_parameters(*parts)))

    def _parts(self, run: Substitution) -> tuple[Array, Array, Array, Array, Fraction]:
        """A, b, C, counts and the constant. Diagonal matrices come as runs of equal entries, with their lengths."""
        stacks: list[Stack] = [run.matrix(part) for part in (self.form.matrix, self.form.linear, self.form.covariance)]
        value = run.scalar(self.form.constant)
        value = sp.re(value) if self._is_complex else value
        if not value.is_Rational or any(getattr(stack.blocks.flat[0], "free_symbols", None) for stack in stacks):
            raise InputError("an exact law needs real numbers, arrays or rs.Blocks, and cannot use a spectral law")
        constant = Fraction(value.p, value.q)
        if all(stack.width == 1 for stack in stacks):
            ends = reduce(np.union1d, [stack.counts.cumsum() for stack in stacks])
            A, b, C = (stack.blocks.ravel()[stack.counts.cumsum().searchsorted(ends)] for stack in stacks)
            return *self._in_real_terms(A, b, C, np.diff(ends, prepend=0)), constant
        A, b, C = (stack.dense() for stack in stacks)
        return *self._in_real_terms(A, b.ravel(), C, np.ones(len(A), dtype=int)), constant

    def _in_real_terms(self, A: Array, b: Array, C: Array, counts: Array) -> tuple[Array, Array, Array, Array]:
        """A circular vector is a real one of twice the length. A real form in a real one has real coefficients."""
        if not self._is_complex:
            return A, b, C, counts
        if not self._is_circular:
            return real_and_imaginary(A)[0], real_and_imaginary(b)[0], C, counts
        A, C = (as_real(each) if each.ndim == 2 else np.tile(real_and_imaginary(each)[0], 2) for each in (A, C))
        return A, np.concatenate(real_and_imaginary(b)), C / 2, np.tile(counts, 2)

    def _precise_law(self, digits: int) -> GeneralisedChiSquare:
        def parameters(run: Substitution) -> tuple[Any, ...]:
            return _precise_parameters(*self._parts(run), digits=digits)

        return GeneralisedChiSquare(*to_digits(parameters, sp.Tuple(*self.form), self._values, digits + 40))

    def _to_digits(self, points: Array, side: int, digits: int) -> list[Digits]:
        def compute(effort: Effort) -> dict[int, Any]:
            working = effort.numbers.digits
            if working not in self._laws:
                self._laws[working] = self._precise_law(working)
            found = self._laws[working]._to_digits(points, side, min(working, MAX_DIGITS))
            return {i: gmpy2.mpfr(str(value)) for i, value in enumerate(found)}

        return list(confirmed(compute, digits).values())

    @property
    def steps(self) -> Steps:
        A, b, k, C = sp.symbols("A b k Sigma")
        law, form = r"\mathcal{N}", r"y^\top A y + 2 b^\top y"
        if self._is_circular:
            law, form = r"\mathcal{CN}", r"y^* A y + 2 \operatorname{Re} b^* y"
        text = (
            rf"With $y \sim {law}(0, \Sigma)$ the Gaussian vector less its mean, the statistic is ${form} + k$. "
            r"Diagonalising $\Sigma^{1/2} A \Sigma^{1/2}$ makes it a generalised chi-square."
        )
        parts = [equation(name, part) for name, part in zip((A, b, k, C), self.form, strict=True)]
        return Steps([Step("derived", Prose(text), parts), *super().steps])


def _rough_parameters(A: Array, b: Array, C: Array, counts: Array, constant: Fraction) -> tuple[Any, ...]:
    A, b, C = map(doubles, (A, b, C))
    if A.ndim == 1:
        return _completed_squares(A * C, b * b * C * counts.astype(float), counts, constant, 1e-30)
    variances, axes = np.linalg.eigh(C)
    root = axes * np.sqrt(variances.clip(0))
    weights, axes = np.linalg.eigh(root.T @ A @ root)
    return _completed_squares(weights, (b @ root @ axes) ** 2, counts, constant, 1e-30)


def _precise_parameters(
    A: Array, b: Array, C: Array, counts: Array, constant: Fraction, digits: int
) -> tuple[Any, ...]:
    numbers = Multiprecision(digits + 20)
    with numbers.active():
        rounded = any(map(is_balls, (A, b, C)))
        if rounded:
            _check_balls(balls(A), balls(b), balls(C))
        A, b, C = (np.frompyfunc(middle if is_balls(part) else numbers.convert, 1, 1)(part) for part in (A, b, C))
        negligible = gmpy2.exp10(-digits - 10)
        if A.ndim == 1:
            return _completed_squares(A * C, b * b * C * counts.astype(object), counts, constant, rounded * negligible)
        root = numbers.cholesky(C)
        weights, components = diagonalise(numbers.product(root.T, numbers.product(A, root)), b @ root)
        return _completed_squares(weights, components**2, counts, constant, negligible)


def _check_balls(A: Array, b: Array, C: Array) -> None:
    """A or b may cancel, as when two classes share a covariance, so long as the error is small next to the other."""
    spread = max(entry.abs_upper() for entry in C.flat)
    parts = [*(A * spread).flat, *(b * spread.sqrt()).flat]
    if not max(part.rad() for part in parts) * 2 ** (ctx.prec - SPARE_BITS) < max(part.abs_lower() for part in parts):
        raise Imprecise


def _completed_squares(
    weights: Array, pulls: Array, counts: Array, constant: Fraction, negligible: Any
) -> tuple[Any, ...]:
    """The parameters of the law, by w z^2 + 2 b z = w (z + b/w)^2 - b^2/w. A pull is the sum of b^2 over a run."""
    floor = negligible * max(np.abs(weights).max(), pulls.max() ** 0.5)
    degrees: dict[Any, int] = defaultdict(int)
    totals: dict[Any, Any] = defaultdict(int)
    for weight, pull, count in zip(weights.tolist(), pulls.tolist(), counts.tolist(), strict=True):
        weight = weight if abs(weight) > floor else 0
        degrees[weight] += count
        totals[weight] += pull
    degrees.pop(0, None)
    normal = 2 * totals.pop(0, 0) ** 0.5
    noncentralities = [total / weight / weight for weight, total in totals.items()]
    # The offset must cancel the means of the squares exactly as they were rounded, however large they are.
    pairs = [(_fraction(w), _fraction(lam)) for w, lam in zip(totals, noncentralities, strict=True)]
    offset = constant - sum(w * lam for w, lam in pairs)
    if weights.dtype != object:
        return list(totals), [float(k) for k in degrees.values()], noncentralities, float(normal), offset
    return [w for w, _ in pairs], list(degrees.values()), [lam for _, lam in pairs], _fraction(normal), offset


def _fraction(value: Any) -> Fraction:
    return Fraction(*map(int, value.as_integer_ratio()))
