"""Random vectors and matrices. Each keeps its law in its ``args``, where products, ``subs`` and pickling leave it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import sympy as sp

from .ensembles import Columns, Diagonal, Gram, RandomMatrix, Standard, Unlabelled
from .errors import InputError, NotComputable
from .fields import Field, as_field, complex_parts, conjugate, field_of, is_complex, mark
from .law_input import as_law
from .laws import Atoms
from .matrices import (
    Argument,
    MatrixNode,
    as_expression,
    as_matrix,
    as_name,
    as_size,
    is_hermitian,
    is_positive,
    same_size,
)
from .mean import LawLeaf
from .types import Expression


class RandomSource(sp.Basic):
    """A named source of randomness. Sources with different names are independent, given their parameters."""

    @property
    def name(self) -> str:
        return str(self.args[0].name)

    def _sympystr(self, printer: Any) -> str:
        return self.name

    def _latex(self, printer: Any) -> str:
        return str(printer._print(sp.Symbol(self.name)))


class Variable(RandomSource, RandomMatrix):
    """A source that is a vector or a matrix."""

    @property
    def entry(self) -> sp.Symbol:
        """The symbol for any of its entries."""
        return sp.Symbol(f"{self.name}_i", **{"positive" if self.positive else "real": True})


class Gaussian(Variable):
    """A Gaussian vector. Arguments: name, mean, covariance."""

    mean = Argument[Expression](1)
    covariance = Argument[Expression](2)

    @cached_property
    def ensemble(self) -> Columns:
        return Columns(self.mean, self.covariance, field=field_of(self))


class GaussianMatrix(Variable):
    """A matrix of independent standard normal entries. Arguments: name, rows, columns."""

    @cached_property
    def ensemble(self) -> Standard:
        return Standard(self.args[1], self.args[2], field_of(self))


class Wishart(Variable):
    """A sum of outer products of independent centred Gaussian vectors. Arguments: name, their number, covariance."""

    degrees = Argument[Expression](1)
    covariance = Argument[Expression](2)

    @cached_property
    def ensemble(self) -> Gram:
        return Gram(self.degrees, self.covariance, field_of(self))


class NewPoint(Variable):
    """A Gaussian vector whose class is given later. Arguments: name, then (mean, covariance) of each class."""

    @cached_property
    def ensemble(self) -> Unlabelled:
        field = field_of(self)
        return Unlabelled(tuple(Columns(law[0], law[1], field=field) for law in self.args[1:] if law.args), field)

    def given(self, label: int) -> Gaussian:
        """The point, drawn from class `label`. Classes count from 1."""
        laws = self.ensemble.classes
        if label not in range(1, len(laws) + 1):
            raise InputError(f"given must be a class of {self}, from 1 to {len(laws)}; got {label!r}")
        return Gaussian(self.args[0], *self.args[int(label)], *mark(self.field))

    def without_class(self) -> InputError:
        """The refusal wherever its law is needed."""
        return InputError(f"the class of {self} is not given: pass given=1 or given=2")

    def refusal(self, result: str, remedy: str = "") -> Exception:
        return self.without_class()


class RandomDiagonal(Variable):
    """A diagonal matrix of independent entries. Arguments: name, size, their law."""

    is_diagonal = True

    @cached_property
    def ensemble(self) -> Diagonal:
        return Diagonal(self.args[1], self.args[2].content)

    def apply(self, function: Callable[[sp.Expr], object]) -> "DiagonalFunction":
        """The diagonal matrix with entries ``function(t)``, for the entries t of this one."""
        bound = _POSITIVE if self.positive else _REAL
        image = as_expression(function(bound))
        if isinstance(image, sp.MatrixExpr):
            raise InputError(f"a function of the entries of {self} must give a scalar; got {image}")
        return DiagonalFunction(sp.Lambda(bound, image), self)


# Every DiagonalFunction binds one of these, so that equal functions compare equal, in any process.
_POSITIVE, _REAL = sp.Dummy("t", positive=True, dummy_index=1), sp.Dummy("t", real=True, dummy_index=2)


class DiagonalFunction(MatrixNode):
    """A function of each entry of a random diagonal matrix. Arguments: a Lambda, the matrix."""

    function = Argument[sp.Lambda](0)
    diagonal = Argument[RandomDiagonal](1)
    is_diagonal = True

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.diagonal.shape

    @property
    def positive(self) -> bool:  # type: ignore[override]
        return bool(self.function.expr.is_nonnegative)

    @property
    def real_parts(self) -> tuple[sp.Expr, ...]:
        return (self.function.expr,)

    def apply(self, function: Callable[[sp.Expr], object]) -> "DiagonalFunction":
        """The diagonal matrix with entries ``function(t)``, for the entries t of this one."""
        return self.diagonal.apply(lambda t: function(self.function(t)))

    def conjugated(self) -> "DiagonalFunction":
        return self.apply(conjugate) if is_complex(self) else self

    def _eval_transpose(self) -> "DiagonalFunction":
        return self

    def _sympystr(self, printer: Any) -> str:
        return f"diag({printer._print(self.function(self.diagonal.entry))})"

    def _latex(self, printer: Any) -> str:
        return rf"\operatorname{{diag}}\left({printer._print(self.function(self.diagonal.entry))}\right)"


def gaussian(name: str, mean: object, covariance: object, field: Field = "real") -> Gaussian:
    """A Gaussian column vector. A mean of 0 stands for the zero vector. A complex one is circular about its mean."""
    return Gaussian(as_name(name), *gaussian_law(name, mean, covariance, field), *mark(field))


def gaussian_matrix(name: str, rows: object, cols: object, field: Field = "real") -> GaussianMatrix:
    """A matrix of independent N(0, 1) entries. Complex ones are circular, with E|z|^2 = 1."""
    return GaussianMatrix(as_name(name), as_size(rows), as_size(cols), *mark(field))


def wishart(name: str, degrees: object, covariance: object, field: Field = "real") -> Wishart:
    """The sum of `degrees` outer products x x* of independent N(0, `covariance`) vectors of that field."""
    return Wishart(as_name(name), as_size(degrees), _as_covariance(name, covariance, field), *mark(field))


def new_point(name: str, *laws: tuple[object, object], field: Field = "real") -> NewPoint:
    """A Gaussian vector from one of several classes, each a pair (mean, covariance); ``given=`` chooses which."""
    if not laws or not all(isinstance(law, tuple | list | sp.Tuple) and len(law) == 2 for law in laws):
        raise InputError(f"{name} needs a pair (mean, covariance) for each class; got {laws!r}")
    classes = [sp.Tuple(*gaussian_law(name, law[0], law[1], field)) for law in laws]
    if not all(same_size(mean.rows, classes[0][0].rows) for mean, _ in classes):
        raise InputError(f"the classes of {name} differ in dimension: {[mean.rows for mean, _ in classes]}")
    return NewPoint(as_name(name), *classes, *mark(field))


def diagonal(name: str, size: object, law: object) -> RandomDiagonal:
    """A diagonal matrix with independent entries from `law`, such as ``"gamma(2, 1/2)"``. Atoms may be negative."""
    entries = as_law(law, signed=True)
    if entries.is_signed and not isinstance(entries, Atoms):
        # The Dyson solvers look for the poles of a mean on the positive axis alone.
        raise NotComputable(
            f"the entries of {name} may be negative only if their law is discrete, and {entries} is not. Take a "
            f"positive law and a function of it, as in {name}.apply(lambda t: t - 1)"
        )
    return RandomDiagonal(as_name(name), as_size(size), LawLeaf(entries))


def with_class(expr: sp.Basic, label: int | None) -> sp.Basic:
    """`expr` with its new points drawn from class `label`; unchanged if that is None."""
    return expr if label is None else expr.xreplace({point: point.given(label) for point in expr.atoms(NewPoint)})


def gaussian_law(
    name: str, mean: object, covariance: object, field: Field = "real"
) -> tuple[sp.MatrixExpr, sp.MatrixExpr]:
    """The mean and covariance of the Gaussian vector `name`, checked."""
    spread = _as_covariance(name, covariance, field)
    centre = sp.ZeroMatrix(spread.rows, 1) if as_expression(mean) == 0 else as_matrix(mean, f"the mean of {name}")
    if centre.cols != 1 or not same_size(centre.rows, spread.rows):
        raise InputError(f"the mean of {name} has shape {centre.shape}, but its covariance has shape {spread.shape}")
    if complex_parts(centre) and field == "real":
        raise InputError(f'the mean of {name} is complex, so {name} needs field="complex"; got {centre}')
    return centre, spread


def _as_covariance(name: str, covariance: object, field: Field) -> sp.MatrixExpr:
    matrix = as_matrix(covariance, f"the covariance of {name}")
    if as_field(field) == "real" and is_complex(matrix):
        raise InputError(f'the covariance of {name} must be real, unless field="complex"; got {matrix}')
    if not is_hermitian(matrix):
        kind = "Hermitian" if field == "complex" else "symmetric"
        raise InputError(f"the covariance of {name} must be {kind}, such as one from rs.covariance; got {matrix}")
    if is_positive(-matrix) and not is_positive(matrix):
        raise InputError(f"the covariance of {name} is negative: {matrix}")
    return matrix
