"""The joint law of k scores in each of k classes, and the confusion matrix of the rule that takes the largest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import sympy as sp

from ...core.errors import NotComputable
from ...core.results import Grid, Part, Result
from ...core.steps import Step, Steps, equation
from ...core.types import Value
from ..digits import Digits, Effort, confirmed
from .points import rough_chances
from .ties import contest

EXACT = 1e-9
_MOST_SHOWN = 12


@dataclass(frozen=True, repr=False, eq=False)
class ScoreLaw(Result):
    """Row b is for a point of class b + 1: the `means` and `covariances` of its k scores, and in `confusion` the
    probability that each is the largest. Only differences of scores matter, so their average is subtracted.

    The probabilities are computed to within `accuracy`, which says nothing of how close the law is to its limit.
    """

    means: np.ndarray
    covariances: np.ndarray
    confusion: np.ndarray
    errors: tuple[Value, ...]
    # The mean of `errors`: the error with equal priors.
    error: Value
    accuracy: float

    @classmethod
    def gaussian(cls, means: np.ndarray, covariances: np.ndarray) -> Self:
        return cls.mixed(means[:, None], covariances[:, None])

    @classmethod
    def mixed(cls, means: np.ndarray, covariances: np.ndarray) -> Self:
        """In each class, an even mixture of the Gaussian laws along the second axis."""
        if not (np.isfinite(means).all() and np.isfinite(covariances).all()):
            raise NotComputable("the moments of the scores are not finite")
        centring = np.eye(len(means)) - 1 / len(means)
        means, covariances = means @ centring, centring @ covariances @ centring
        if not (np.trace(covariances, axis1=2, axis2=3) > 0).all():
            raise NotComputable("the scores have no noise")
        rows, accuracies = zip(*map(_row, means, covariances), strict=True)
        shifts = means - means.mean(axis=1, keepdims=True)
        whole = covariances.mean(axis=1) + shifts.mT @ shifts / means.shape[1]
        errors = _errors(np.array(rows))
        return cls(
            means.mean(axis=1), whole, np.array(rows), tuple(errors.tolist()), errors.mean().item(), max(accuracies)
        )

    def to_digits(self, moments: Callable[[Effort], tuple[Any, Any]], digits: int) -> Self:
        """The probabilities of the same Gaussian law to `digits`. One below 10^-digits of its class's error is 0."""

        def compute(effort: Effort) -> dict[str, Any]:
            found = [contest(*each, effort.numbers) for each in zip(*moments(effort), strict=True)]
            confusion = np.array([each.chances for each in found if each])
            if len(confusion) < len(found):
                raise NotComputable(
                    f"the scores of these {len(found)} classes are too many, or too nearly dependent, for "
                    f"probabilities to {digits} digits; leave out digits"
                )
            errors = _errors(confusion)
            confusion[confusion * 10**digits < errors[:, None]] = 0
            named = {f"the chance of class {a + 1} in class {b + 1}": x for (b, a), x in np.ndenumerate(confusion)}
            return named | {f"the error on class {b}": x for b, x in enumerate(errors, 1)} | {"mean": errors.mean()}

        values: list[Any] = list(confirmed(compute, digits).values())
        k = len(self.errors)
        confusion = np.fromiter(values[: k * k], object).reshape(k, k)
        return replace(self, confusion=confusion, errors=tuple(values[k * k : -1]), error=values[-1], accuracy=0.0)

    @property
    def deviations(self) -> np.ndarray:
        """Of each score, laid out as `means`."""
        return np.sqrt(np.einsum("baa->ba", self.covariances))

    @property
    def steps(self) -> Steps:
        table = sp.ImmutableMatrix([[sp.Float(self._shown(x), "") for x in row] for row in self.confusion])
        text = "The probability that each score is the largest, with a row for each true class, is"
        return Steps([Step("evaluated", text, [equation(sp.MatrixSymbol("P", *table.shape), table)])])

    def parts(self) -> Iterable[Part]:
        k = len(self.errors)
        if k > _MOST_SHOWN or isinstance(self.error, Digits):
            others = np.where(np.eye(k), -1, self.confusion.astype(float)).argmax(axis=1)
            header, cells = ["mostly as"], [[str(other + 1)] for other in others]
        else:
            header, cells = [f"as {a + 1}" for a in range(k)], [list(map(self._shown, row)) for row in self.confusion]
        rows = [[f"class {b + 1}", *cells[b], self._shown(error)] for b, error in enumerate(self.errors)]
        rough = f", by quadrature to within {self.accuracy:.1g}" * (self.accuracy > EXACT)
        return [Grid(["", *header, "error"], rows), f"Mean error {self._shown(self.error)}{rough}"]

    def _shown(self, chance: Value) -> str:
        if isinstance(chance, Digits):
            return str(chance)
        return f"{chance:.3f}" if self.accuracy > EXACT else f"{chance:.1e}" if 0 < chance < 1e-4 else f"{chance:.4f}"


def from_pairs(variances: Any) -> Any:
    """The covariances of scores less their average, from the variances of their differences in the last two axes."""
    centred = variances - variances.mean(axis=-1, keepdims=True)
    return (centred.mean(axis=-2, keepdims=True) - centred) / 2


def _row(means: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, float]:
    found = contest(means[0], covariances[0]) if len(means) == 1 else None
    return (found.chances, EXACT) if found else rough_chances(means, covariances)


def _errors(confusion: Any) -> Any:
    """As sums, so that a small error keeps its digits."""
    return np.where(np.eye(len(confusion), dtype=bool), 0, confusion).sum(axis=1)
