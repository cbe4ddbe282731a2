"""The arrays that the interpreter starts from: the user's values, and draws of each random variable."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp

from ..core.checks import is_random
from ..core.ensembles import Columns, Diagonal, Gram, RandomMatrix
from ..core.errors import InputError, NotComputable
from ..core.fields import Field, is_complex
from ..core.haar import Isometry
from ..core.independent import Bernoulli, Entries, cumulant_symbol
from ..core.laws import Law
from ..core.memory import check_size
from ..core.samples import Sample, SampleMean, SamplePoint, Statistic
from ..core.scalars import LogDet
from ..core.values import Blocks, Values
from ..core.variables import GaussianMatrix, Variable
from .arrays import covariance_root
from .ensembles import in_field, isometries, standardised, three_points, zeros_and_ones
from .factors import Factor
from .grams import bartlett, only_in_product
from .sampling import even_quantiles, sample
from .tensors import Tensor
from .variates import normals, spare

_MOST_FACTS = 50_000
# A Gaussian matrix with fewer entries is drawn whole in any case.
_FEW = 100


@dataclass
class Plan:
    """What all batches share. `fixed` keeps whatever is not random, and `regular` each log det seen to exist."""

    expressions: list[sp.Expr]
    values: Values
    new_points: set[Variable]
    points: set[SamplePoint]
    fixed: dict[Any, Any] = field(default_factory=dict)
    regular: set[LogDet] = field(default_factory=set)
    _facts: dict[tuple[Any, ...], tuple[Any, Any]] = field(default_factory=dict)
    _numbers: dict[sp.Basic, int] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_facts": {}}

    def fact(self, function: Callable[..., Any], *parts: Any) -> Any:
        """`function` of parts of the expressions, found once. They go by identity, as comparing trees is slow."""
        key = function, *map(id, parts)
        if key not in self._facts:
            if len(self._facts) > _MOST_FACTS:
                self._facts.clear()
            self._facts[key] = function(*parts), parts
        return self._facts[key][0]

    def place(self, *parts: sp.Basic) -> tuple[int, bool]:
        """A number that equal parts share, and whether they are random."""
        whole = sp.Tuple(*parts)
        return self._numbers.setdefault(whole, len(self._numbers)), is_random(whole)

    def size(self, size: sp.Expr) -> int:
        return int(self.fact(self._size, size))

    def _size(self, size: sp.Expr) -> int:
        return self.values.size(size)

    def is_given(self, node: sp.Basic) -> bool:
        return node in self.values

    def is_reducible(self, node: GaussianMatrix) -> bool:
        """Whether the matrix enters only through the smaller of its two Gram matrices."""
        rows, cols = map(self.size, node.shape)
        return rows * cols >= _FEW and only_in_product(sp.Tuple(*self.expressions), node, rows <= cols)


class Sources(ABC):
    """One batch. The axes of every array are the replicate, the new point, and one for each index of an average."""

    def __init__(self, plan: Plan, replicates: int, points: int, rng: np.random.Generator) -> None:
        self.plan, self.replicates, self.points = plan, replicates, points
        self.values, self.size, self.fact = plan.values, plan.size, plan.fact
        self.unit = (1,) * (3 + max((point.index for point in plan.points), default=-1))
        self.memo: dict[Any, Any] = {}
        self.rng = rng

    @abstractmethod
    def value(self, expr: sp.Expr) -> Any:
        """A `Tensor` for a matrix, and an array with the batch axes for a scalar."""

    def remembered(self, role: str, compute: Callable[[], Any], *parts: sp.Basic) -> Any:
        number, random = self.fact(self.plan.place, *parts)
        memo = self.memo if random else self.plan.fixed
        if (number, role) not in memo:
            memo[number, role] = compute()
        return memo[number, role]

    def given(self, symbol: sp.MatrixExpr) -> Tensor:
        """A matrix from the values. A law becomes the diagonal matrix of its evenly spaced quantiles."""
        value = self.values[symbol]
        rows, cols = map(self.size, symbol.shape)
        check_size(max(rows, cols))
        if isinstance(value, Law):
            value = even_quantiles(value, rows)
        elif isinstance(value, Blocks):
            blocks = np.repeat(_doubles(value.blocks), [int(count) for count in value.counts], axis=0)
            if blocks.ndim == 3:
                check_size(rows * cols)
                value = np.einsum("ab,aij->aibj", np.eye(len(blocks)), blocks).reshape(rows, cols)
            else:
                value = blocks.ravel() if rows == cols else blocks.reshape(rows, cols)
        array = _doubles(value)
        if array.ndim == 2 and rows == cols and np.count_nonzero(array) == np.count_nonzero(array.diagonal()):
            array = array.diagonal()
        if array.ndim == 1:
            return Tensor.of(array.reshape(*self.unit, rows, 1), rows)
        return Tensor.of(array.reshape(*self.unit, rows, cols))

    def draw(self, node: RandomMatrix) -> Tensor:
        averaged = {point.sample for point in self.plan.points}
        # Without the points themselves, the mean and the scatter are drawn from their exact, independent laws.
        if isinstance(node, Statistic) and (node.sample in averaged or self.fact(self.plan.is_given, node.sample)):
            return self._from_points(node)
        rows, cols = map(self.size, node.shape)
        shape = self.replicates, *self.unit[1:], rows, cols
        match node.ensemble:
            case Columns(field=field) if isinstance(node, GaussianMatrix) and self.fact(self.plan.is_reducible, node):
                order, degrees = sorted((rows, cols))
                unseen = rows * cols - order * (order + 3) // 2
                spare(self.replicates * unseen * (2 if field == "complex" else 1), self.rng)
                factor = self._bartlett(order, degrees, field)
                return Tensor.of(factor if rows <= cols else factor.mT)
            case Columns() as law:
                points = self.points if node in self.plan.new_points else 1
                return Tensor.of(self._columns(law, self._normal(rows, cols, law.field, points)))
            case Gram(degrees, covariance, field):
                return self._wishart(degrees, covariance, field)
            case Diagonal(law=entries):
                return Tensor.of(sample(entries, (*shape[:-1], 1), self.rng, signed=True), rows)
            case Isometry(field=field):
                return Tensor.of(isometries(shape, field, self.rng))
            case Entries() as independent:
                return Tensor.of(in_field(lambda: self._entries(independent, shape), independent.field))
            case Bernoulli(chance=chance, symmetric=symmetric):
                chances = self.value(chance).evaluated().full() if chance.is_Matrix else self.value(chance).reshape(())
                return Tensor.of(zeros_and_ones(chances, shape, symmetric, self.rng))
        raise node.refusal("sampler", "Give it an array among the values")

    def _entries(self, ensemble: Entries, shape: tuple[int, ...]) -> np.ndarray:
        if ensemble.law is not None:
            return standardised(ensemble.law, shape, self.rng)
        higher = {cumulant_symbol(ensemble.label, order).name for order in range(5, 41)}
        if any(getattr(key, "name", key) in higher for key in self.values):
            raise NotComputable(
                f"a draw of {ensemble.label} can match its skewness and kurtosis, but no higher cumulant: give its "
                "law as entries="
            )
        is_free = ensemble.skewness == cumulant_symbol(ensemble.label, 3) and ensemble.skewness not in self.values
        skewness = 0.0 if is_free else self.value(ensemble.skewness).item()
        return three_points(skewness, self.value(ensemble.kurtosis).item(), shape, self.rng)

    def _from_points(self, node: Statistic) -> Tensor:
        source = node.sample
        data = self.remembered("points", lambda: self._data(source), source)
        if isinstance(node, SamplePoint):
            return Tensor.of(np.swapaxes(data, 2 + node.index, -1))
        mean = data.mean(axis=-1, keepdims=True)
        return Tensor.of(mean) if isinstance(node, SampleMean) else _gram(data - mean)

    def _data(self, source: Sample) -> np.ndarray:
        """The points, as columns."""
        if self.fact(self.plan.is_given, source):
            return _doubles(self.values[source]).T.reshape(*self.unit, -1, len(self.values[source]))
        rows, size = self.size(source.population_mean.rows), self.size(source.size)
        return self._columns(source.ensemble, self._normal(size, rows, source.field).mT)

    def _normal(self, rows: int, cols: int, field: Field, points: int = 1) -> np.ndarray:
        return in_field(lambda: normals((self.replicates, points, *self.unit[2:], rows, cols), self.rng), field)

    def _columns(self, law: Columns, noise: np.ndarray) -> np.ndarray:
        columns = self._coloured(law.covariance, noise if law.averaged == 1 else noise / self.size(law.averaged) ** 0.5)
        return columns if law.mean.is_ZeroMatrix else columns + self.value(law.mean).evaluated().full()

    def _coloured(self, covariance: sp.MatrixExpr, noise: np.ndarray) -> np.ndarray:
        """The noise may be overwritten."""
        if covariance.is_Identity:
            return noise
        root = self.remembered("root", lambda: self._root(covariance), covariance).evaluated()
        if root.size and root.array.dtype == noise.dtype and root.array.size == root.array.shape[-2]:
            return np.multiply(noise, root.array, out=noise)
        return (root @ Factor(noise)).array

    def _root(self, covariance: sp.MatrixExpr) -> Tensor:
        matrix = self.value(covariance).evaluated()
        if np.iscomplexobj(matrix.array) and not is_complex(covariance):
            raise InputError(f"the covariance {covariance} must be real")
        return Tensor.of(covariance_root(matrix.array, f"the covariance {covariance}", matrix.size > 0), matrix.size)

    def _wishart(self, degrees: sp.Expr, covariance: sp.MatrixExpr, field: Field) -> Tensor:
        rows, number = self.size(covariance.rows), self.value(degrees).item()
        if number <= rows - 1:
            return _gram(self._coloured(covariance, self._normal(rows, self.size(degrees), field)))
        return _gram(self._coloured(covariance, self._bartlett(rows, number, field)))

    def _bartlett(self, order: int, degrees: float, field: Field) -> np.ndarray:
        return bartlett(order, degrees, self.replicates, field, self.rng).reshape(-1, *self.unit[1:], order, order)


def _gram(columns: np.ndarray) -> Tensor:
    """The sum of the outer products, left as a product if there are few of them."""
    left = Factor(columns)
    if columns.shape[-2] > 2 * columns.shape[-1]:
        return Tensor([(np.ones((1,) * (columns.ndim - 2)), (left, left.conjugate().T))])
    return Tensor.of(columns @ left.conjugate().array.mT)


def _doubles(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "cO":
        return array.astype(float, copy=False)
    array = array.astype(complex, copy=False)
    return array if array.imag.any() else array.real
