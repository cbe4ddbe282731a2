"""Newton's method on a batch of independent systems, one in each row."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ...core.arithmetic import Arithmetic

# At (rows of the batch, their unknowns x): the residual F - x, and its derivatives in x and then in any parameters.
Linearised = Callable[[Any, Any], tuple[Any, Any]]
# At (rows, x after a step, that step, the modulus of the step before): which of the rows are done.
Settled = Callable[[Any, Any, Any, Any], Any]


class Converged(NamedTuple):
    """The roots, their derivatives in the parameters, and the last step. A row is NaN without quick convergence."""

    x: Any
    slopes: Any
    step: Any


def as_linearised(table: Any, x: Any) -> tuple[Any, Any]:
    """The form of `Linearised`, from rows that hold F and then the derivatives of each of its components."""
    count, k = x.shape
    slopes = table[:, k:].reshape(count, k, table.shape[1] // k - 1)
    return table[:, :k] - x, slopes - _identity(*slopes.shape[1:])


@cache
def _identity(rows: int, columns: int) -> np.ndarray:
    return np.eye(rows, columns, dtype=int)


def newton_step(residual: Any, slopes: Any, numbers: Arithmetic) -> tuple[Any, Any]:
    """The step, and the derivatives of the root in the parameters."""
    k = residual.shape[1]
    solved = numbers.solve(-slopes[..., :k], np.concatenate([residual[..., None], slopes[..., k:]], axis=-1))
    return solved[..., 0], solved[..., 1:]


def newton(
    linearised: Linearised,
    guess: Any,
    numbers: Arithmetic,
    parameters: int = 0,
    settled: Settled | None = None,
    stepper: Callable[..., tuple[Any, Any]] = newton_step,
    most_steps: int | None = None,
) -> Converged:
    """The roots next to `guess`, on whichever branch that is. The derivatives are taken before the last step.

    A `stepper` of its own lets `linearised` give the derivatives as an operator, where a matrix would be too large.
    """
    dtype = np.result_type(complex, numbers.dtype)
    roots, steps = (np.full(guess.shape, np.nan, dtype) for _ in range(2))
    slopes = np.full((*guess.shape, parameters), np.nan, dtype)
    active = np.flatnonzero((guess == guess).all(axis=1))
    x, last = guess[active], np.full(guess.shape, np.inf)[active]
    for _ in range(most_steps or 7 + numbers.digits.bit_length()):
        if not active.size:
            break
        step, tangents = stepper(*linearised(active, x), numbers)
        x, earlier, last = x + step, last, abs(step)
        finite = (last < np.inf).all(axis=1)
        done = settled(active, x, step, earlier) if settled else _is_negligible(last, abs(x), numbers)
        if not (going := finite & ~done).all():
            done = done & finite
            rows = active[done]
            roots[rows], slopes[rows], steps[rows] = x[done], tangents[done], step[done]
            active, x, last = active[going], x[going], last[going]
    return Converged(roots, slopes, steps)


def _is_negligible(step: Any, x: Any, numbers: Arithmetic) -> Any:
    """A step leaves an error of about its square. An unknown that vanishes is measured against the largest."""
    epsilon = numbers.epsilon
    return (step <= epsilon**0.5 / 16 * x + 4 * epsilon * x.max(axis=1, keepdims=True)).all(axis=1)


def narrowed(values: Any) -> Any:
    """Real doubles where none has an imaginary part, since real linear algebra is several times as fast."""
    return values if values.imag.any() else values.real
