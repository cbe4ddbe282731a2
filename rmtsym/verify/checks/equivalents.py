"""Claims about deterministic equivalents and spikes, checked by simulating the expression itself."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import InputError
from ...core.latex import latex
from ...core.steps import Step, equation
from ...core.text import Prose
from ..claims import Exact, Limiting, Point
from ..document import Document
from .sentences import as_written, claim_name, mention, show_once, state_matrix
from .witness import Checked, ClaimMaker, Values, limit_witness, mean_witness

# An overlap of 0 is checked against this, since a relative error would mean nothing.
_OVERLAP_SCALE = 0.25


def check_equivalent(
    self: Document,
    expression: object,
    values: Values,
    *,
    name: str | None = None,
    symbol: sp.Basic | Sequence[sp.Basic] | None = None,
    given: int | None = None,
    show: bool = True,
    sizes: Sequence[int] | None = None,
    at: Point | None = None,
    over: Point | None = None,
    tolerance: float = Exact.cap,
    scale: float = 0.0,
    budget: int | None = None,
) -> Checked:
    """Derive and show the equivalent of `expression`, or of each in a list, and claim it against draws.

    `values` is a function of the size ``p`` and of the parameters in `at` and `over`, or a mapping that leaves p open,
    such as ``{n: 2 * p, C: "atoms([1, 3])"}``. The open size may have any name. If none is open, the claim is about
    the given sizes alone, and says that the limit is within `tolerance` there. `symbol` stands for the expression in
    the formulas shown. `expression` may also be a result of ``rs.equivalent``. The default `sizes` double from about
    32, and are such that nothing needs rounding.
    """
    from ...numeric.dyson.equivalent import Equivalent
    from ...numeric.equivalents import equivalent
    from ...symbolic.dyson.limit import Asymptotic

    limit = expression if isinstance(expression, Equivalent) else equivalent(expression, given)
    name, written = name or claim_name(self, "equivalent"), as_written(expression)
    labels = written if symbol is None else [symbol] if isinstance(symbol, sp.Basic) else list(symbol)
    if len(labels) != len(limit.sources):
        raise InputError(f"symbol needs one name for each of the {len(limit.sources)} expressions; got {len(labels)}")
    witness = mean_witness(limit.sources, values, at or {})
    plan = ClaimMaker(self, witness, sizes, at or {}, over or {}, budget)
    numbers = []

    def claim(k: int, label: sp.Basic) -> Exact:
        def predict(**point: Any) -> complex:
            return complex(np.atleast_1d(witness.evaluate(limit, point))[k])

        first = predict(**plan.first)
        numbers.append(first if first.imag else first.real)
        # A complex number is checked through both parts, each against the modulus.
        parts = slice(2 if first.imag else 1)
        return plan.claim(
            f"{name}.{k + 1}" if limit.several else name,
            f"The deterministic equivalent of {mention(label)}",
            lambda **point: _parts(predict(**point))[parts],
            lambda draws: _parts(draws[k])[:, parts],
            tolerance,
            max(scale, abs(first) if first.imag else 0),
        )

    claims = [claim(k, label) for k, label in enumerate(labels)]
    if show:
        self.state_laws(written)
        # A long expression is given a letter.
        short = limit.labels if symbol is None else labels
        pairs = zip(short, limit.as_printed[0].values, strict=True)
        steps = limit.steps_with(Step("derived", "To leading order,", [Asymptotic(*x, evaluate=False) for x in pairs]))
        letters = [
            equation(*pair) for pair in zip(short, labels, strict=True) if pair[0].is_Symbol and pair[0] != pair[1]
        ]
        show_once(self, [*([Step("assumed", "Define", letters)] if letters else []), *steps])
        found = ", ".join(f"${latex(sp.N(number, 6))}$" for number in numbers)
        self.show(Step("evaluated", Prose(f"At {plan.place}, {'these are' if limit.several else 'this is'} {found}.")))
    return Checked(limit, tuple(claims))


def check_spikes(
    self: Document,
    matrix: object,
    values: Values,
    *,
    vector: object = None,
    right: object = None,
    strength: object = None,
    name: str | None = None,
    show: bool = True,
    sizes: Sequence[int] | None = None,
    at: Point | None = None,
    over: Point | None = None,
    tolerance: float = Exact.cap,
    budget: int | None = None,
) -> Checked:
    """Derive the largest eigenvalue of `matrix` and the overlaps of its eigenvector, and claim them against draws.

    `vector` is compared with the eigenvector, and `right` with the right singular vector. The threshold of `strength`
    is shown too. `values` are as in ``check_equivalent``. Close to a threshold, raise `tolerance` and `sizes`.
    """
    from ...numeric.spikes.interface import spikes
    from ...numeric.spikes.quantities import Spikes
    from ...symbolic.dyson.perturbation import dual

    result = matrix if isinstance(matrix, Spikes) else spikes(matrix)
    name = name or claim_name(self, "spike")
    quantities, exprs = {"location": result.location()}, [result.matrix]
    if vector is not None:
        quantities["overlap"] = result.overlap(vector)
        exprs += [result.matrix, vector]
    if right is not None:
        quantities["right-overlap"] = result.right_overlap(right)
        exprs += [result.matrix if (other := dual(result.matrix)) is None else other, right]
    shown = [*quantities.values(), *([] if strength is None else [result.threshold(strength)])]
    witness = limit_witness(exprs, values, at or {}, _eigenpairs)
    plan = ClaimMaker(self, witness, sizes, at or {}, over or {}, budget)
    if show:
        state_matrix(self, result.matrix if matrix is result else sp.S(matrix))
        show_once(self, result.steps)
        known = [formula for step in result.steps for formula in step.formulas]
        for step in (step for quantity in shown for step in quantity.steps):
            self.derive(step.text, *(formula for formula in step.formulas if formula not in known))
            self.conclusions += self.by_hand[-1:]

        @self.table(Prose(f"The values at {plan.place}."), [each.name for each in shown])
        def rows() -> Iterator[list[Any]]:
            yield [f"{witness.evaluate(each, plan.first):.6g}" for each in shown]

    def claim(k: int, kind: str) -> Exact:
        vanishes = k > 0 and witness.evaluate(quantities[kind], plan.first) == 0
        return plan.claim(
            f"{name}.{kind}",
            f"The {kind.replace('-', ' ')} of the top eigenvector" if k else "The largest eigenvalue",
            lambda **point: witness.evaluate(quantities[kind], point),
            lambda draws: draws[k],
            max(tolerance, Limiting.cap if plan.grows else 0) if vanishes else tolerance,
            _OVERLAP_SCALE if vanishes else 0,
        )

    return Checked(result, tuple(claim(k, kind) for k, kind in enumerate(quantities)))


def _parts(numbers: Any) -> np.ndarray:
    return np.stack([np.real(numbers), np.imag(numbers)], axis=-1)


def _eigenpairs(arrays: list[np.ndarray]) -> list[np.ndarray]:
    """From draws of a matrix, then of (matrix, vector) pairs: the top eigenvalue, then each squared cosine."""
    values, vectors = zip(*map(_top, arrays[0]), strict=True)
    found = [np.array(values)]
    for matrices, directions in zip(arrays[1::2], arrays[2::2], strict=True):
        tops = vectors if np.array_equal(matrices, arrays[0]) else [_top(matrix)[1] for matrix in matrices]
        directions = directions.reshape(len(matrices), -1)
        found.append(abs(np.vecdot(tops, directions)) ** 2 / np.sum(abs(directions) ** 2, axis=1))
    return found


def _top(matrix: np.ndarray) -> tuple[float, np.ndarray]:
    import scipy.linalg

    from ...simulate.arrays import is_hermitian

    if is_hermitian(matrix):
        values, vectors = scipy.linalg.eigh(matrix.T.conj(), subset_by_index=[len(matrix) - 1] * 2)
    else:
        values, vectors = scipy.linalg.eig(matrix)
    best = np.argmax(values.real)
    return float(values[best].real), vectors[:, best]
