"""Claims about deterministic equivalents and spikes, checked by simulating the expression itself."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import sympy as sp

from ..core.errors import InputError
from .claims import Exact, Limit, Point, arguments
from .setting import describe_values, state_laws

if TYPE_CHECKING:
    from .derivation import Derivation

Values = Mapping[Any, Any] | Callable[..., Mapping[Any, Any]]

_DRAWS = 4
# An overlap of 0 is checked against this, since a relative error would mean nothing.
_OVERLAP_SCALE = 0.25


class Checked(NamedTuple):
    """What was derived, and the claims about it."""

    result: Any
    claims: tuple[Exact, ...]


def check_equivalent(
    self: "Derivation",
    expression: object,
    values: Values,
    *,
    name: str = "equivalent",
    symbol: sp.Basic | Sequence[sp.Basic] | None = None,
    given: int | None = None,
    show: bool = True,
    sizes: Sequence[int] = (32, 64, 128, 256),
    at: Point | None = None,
    over: Point | None = None,
    tolerance: float = Exact.cap,
    scale: float = 0.0,
    budget: int = 500,
) -> Checked:
    """Derive and show the equivalent of `expression`, or of each in a list, and claim it against draws.

    `values` is a function of the size ``p`` and of the parameters in `at` and `over`, or a mapping that leaves p open,
    such as ``{n: 2 * p, C: "atoms([1, 3])"}``. If they fix p, the claim is about that size alone. `symbol` stands for
    the expression in the formulas shown.
    """
    from ..numeric.dyson.equivalent import equivalent
    from ..symbolic.dyson.limit import Asymptotic

    limit = equivalent(expression, given)
    labels = limit.sources if symbol is None else [symbol] if isinstance(symbol, sp.Basic) else list(symbol)
    if len(labels) != len(limit.sources):
        raise InputError(f"symbol needs one name for each of the {len(limit.sources)} expressions; got {len(labels)}")
    witness = _Witness(limit.sources, values, list)
    plan = _Plan(self, witness, sizes, at or {}, over or {}, budget)
    claims = []
    for k, label in enumerate(labels):

        def predict(k: int = k, **point: Any) -> complex:
            return complex(np.atleast_1d(witness.evaluate(limit, point))[k])

        first = predict(**plan.first)
        # A complex number is checked through both parts, each against the modulus.
        parts = slice(2 if first.imag else 1)
        claims.append(
            plan.claim(
                f"{name}.{k + 1}" if limit.several else name,
                f"The deterministic equivalent of {label if symbol is not None else 'the expression'}",
                lambda predict=predict, parts=parts, **point: _parts(predict(**point))[parts],
                lambda draws, k=k, parts=parts: _parts(draws[k])[:, parts],
                tolerance,
                max(scale, abs(first) if first.imag else 0),
            )
        )
    if show:
        state_laws(self, limit.sources)
        self.show(limit.system_steps())
        pairs = zip(labels, limit.display.values, strict=True)
        self.derive("To leading order,", *(Asymptotic(*pair, evaluate=False) for pair in pairs))
        plan.table(labels, lambda: np.atleast_1d(witness.evaluate(limit, plan.first)))
    return Checked(limit, tuple(claims))


def check_spikes(
    self: "Derivation",
    matrix: object,
    values: Values,
    *,
    vector: object = None,
    right: object = None,
    strength: object = None,
    name: str = "spike",
    show: bool = True,
    sizes: Sequence[int] = (32, 64, 128, 256),
    at: Point | None = None,
    over: Point | None = None,
    tolerance: float = Exact.cap,
    budget: int = 500,
) -> Checked:
    """Derive the largest eigenvalue of `matrix` and the overlaps of its eigenvector, and claim them against draws.

    `vector` is compared with the eigenvector, and `right` with the right singular vector. The threshold of `strength`
    is shown too. `values` are as in ``check_equivalent``. Close to a threshold, raise `tolerance` and `sizes`.
    """
    from ..numeric.dyson.spikes import spikes
    from ..symbolic.dyson.perturbation import dual

    result = spikes(matrix)
    quantities, exprs = {"location": result.location()}, [result.matrix]
    if vector is not None:
        quantities["overlap"] = result.overlap(vector)
        exprs += [result.matrix, vector]
    if right is not None:
        quantities["right-overlap"] = result.right_overlap(right)
        exprs += [result.matrix if (other := dual(result.matrix)) is None else other, right]
    shown = [*quantities.values(), *([] if strength is None else [result.threshold(strength)])]
    witness = _Witness(exprs, values, _eigenpairs)
    plan = _Plan(self, witness, sizes, at or {}, over or {}, budget)
    if show:
        state_laws(self, [result.matrix])
        self.show(result)
        known = [formula for step in result.steps for formula in step.formulas]
        for step in (step for quantity in shown for step in quantity.steps):
            self.derive(step.text, *(formula for formula in step.formulas if formula not in known))
        plan.table([each.name for each in shown], lambda: [witness.evaluate(each, plan.first) for each in shown])
    claims = []
    for k, (kind, quantity) in enumerate(quantities.items()):
        vanishes = k > 0 and witness.evaluate(quantity, plan.first) == 0
        claims.append(
            plan.claim(
                f"{name}.{kind}",
                f"The {kind.replace('-', ' ')} of the top eigenvector" if k else "The largest eigenvalue",
                lambda quantity=quantity, **point: witness.evaluate(quantity, point),
                lambda draws, k=k: draws[k],
                max(tolerance, Limit.cap if plan.grows else 0) if vanishes else tolerance,
                _OVERLAP_SCALE if vanishes else 0,
            )
        )
    return Checked(result, tuple(claims))


class _Witness:
    """The simulator of several claims, so that they share their draws. `read` turns arrays into what is claimed."""

    def __init__(self, exprs: Sequence[Any], values: Values, read: Callable[[list[np.ndarray]], Any]) -> None:
        self._exprs, self._values, self._read = list(exprs), values, read
        self._simulators: dict[str, Any] = {}

    def values(self, point: Point) -> Mapping[Any, Any]:
        values = self._raw(point)
        return values if self.fixes_size(values) else {**values, "p": point["p"]}

    def fixes_size(self, values: Mapping[Any, Any]) -> bool:
        """Whether `values` give p, by themselves or through an array."""
        from ..core.values import resolve

        whole = sp.Tuple(*self._exprs)
        numbers = {key: value for key, value in values.items() if not getattr(value, "free_symbols", None)}
        given = resolve(whole, numbers)
        return all(symbol in given for symbol in whole.atoms(sp.Symbol) if symbol.name == "p")

    def grows(self, point: Point) -> bool:
        takes_size = callable(self._values) and "p" in arguments(self._values, {**point, "p": 0})
        return takes_size or not self.fixes_size(self._raw(point))

    def evaluate(self, result: Any, point: Point) -> Any:
        from ..numeric.evaluate import evaluate

        return evaluate(result, self.values(point))

    def _raw(self, point: Point) -> Mapping[Any, Any]:
        """A mapping takes the parameters of the point as further values, by name."""
        if callable(self._values):
            return self._values(**arguments(self._values, point))
        return {**self._values, **{key: value for key, value in point.items() if key != "p"}}

    def __call__(self, rng: np.random.Generator, **point: Any) -> Any:
        from ..simulate.interpreter import Simulator

        key = repr(point)
        if key not in self._simulators:
            self._simulators = dict(list(self._simulators.items())[-8:])
            self._simulators[key] = Simulator(self._exprs, self.values(point))
        return self._read(self._simulators[key](_DRAWS, rng))


class _Plan:
    """Adds claims of one kind: about the limit if the values grow with p, and about one size otherwise."""

    def __init__(
        self, derivation: "Derivation", witness: _Witness, sizes: Sequence[int], at: Point, over: Point, budget: int
    ) -> None:
        self._derivation, self._witness, self.grows = derivation, witness, witness.grows(at)
        self._options: dict[str, Any] = {"at": at, "over": over, "budget": budget}
        self._options |= {"sizes": sizes} if self.grows else {}
        self.first = {**at, "p": max(sizes)} if self.grows else at

    def claim(self, name: str, subject: str, predict: Any, observe: Any, tolerance: float, scale: float) -> Exact:
        add = self._derivation.limit if self.grows else self._derivation.exact
        text = f"{subject}, against draws of the expression itself" + ("." if self.grows else " at the given size.")
        return add(
            name, text, predict, self._witness, observe=observe, tolerance=tolerance, scale=scale, **self._options
        )

    def table(self, labels: Sequence[sp.Basic], numbers: Callable[[], Any]) -> None:
        place = describe_values(
            {str(key): value for key, value in {**self.first, **self._witness.values(self.first)}.items()}
        )

        @self._derivation.table(f"The values at {place or 'the given parameters'}.", ["quantity", "value"])
        def rows() -> Iterator[list[Any]]:
            for label, number in zip(labels, numbers(), strict=True):
                yield [label, f"{number:.6g}"]


def _parts(numbers: Any) -> np.ndarray:
    return np.stack([np.real(numbers), np.imag(numbers)], axis=-1)


def _eigenpairs(arrays: list[np.ndarray]) -> list[np.ndarray]:
    """From draws of a matrix, then of (matrix, vector) pairs: the top eigenvalue, then each squared cosine."""
    values, vectors = zip(*map(_top, arrays[0]), strict=True)
    found = [np.array(values)]
    for matrices, directions in zip(arrays[1::2], arrays[2::2], strict=True):
        tops = vectors if np.array_equal(matrices, arrays[0]) else [_top(matrix)[1] for matrix in matrices]
        directions = directions.reshape(len(matrices), -1)
        found.append(abs(np.sum(tops * directions, axis=1)) ** 2 / np.sum(directions**2, axis=1))
    return found


def _top(matrix: np.ndarray) -> tuple[float, np.ndarray]:
    import scipy.linalg

    if np.allclose(matrix, matrix.T, rtol=0, atol=1e-12 * abs(matrix).max()):
        values, vectors = scipy.linalg.eigh(matrix, subset_by_index=[len(matrix) - 1] * 2)
    else:
        values, vectors = scipy.linalg.eig(matrix)
    best = np.argmax(values.real)
    return float(values[best].real), vectors[:, best]
