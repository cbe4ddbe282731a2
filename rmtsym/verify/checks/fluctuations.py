"""Claims about a law: the bias, the variance and the shape of scalars, spikes and overlaps, against draws."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import InputError
from ..claims import Limiting, Point, same_point
from ..document import Document
from .sentences import claim_name, show_once
from .witness import Checked, ClaimMaker, Values, Witness, limit_witness

_DRAWS = 32
# A variance takes thousands of draws, so the sizes start lower than those of a limit.
_FIRST_SIZES = range(8, 26)
# The shape is the characteristic function of the standardised scalar at these frequencies, against this scale.
_FREQUENCIES, _SHAPE_SCALE = np.array([1.0, 2.0]), 0.5


class _Law(NamedTuple):
    centre: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    correlation: np.ndarray


class _Laws:
    """What `result` predicts at each point that a claim visits."""

    def __init__(self, result: Any, witness: Witness) -> None:
        self._result, self._witness, self._known = result, witness, list[tuple[Point, _Law]]()

    def __call__(self, point: Point) -> _Law:
        if found := [law for known, law in self._known if same_point(known, point)]:
            return found[0]
        law = self._result.law(self._witness.values(point))
        mean, covariance = (law.mean, law.cov) if self._result.several else ([law.mean()], [[law.var()]])
        centre, deviation = np.real(self._witness.evaluate(self._result.centre, point)), np.diagonal(covariance) ** 0.5
        self._known.append(
            (point, _Law(centre, np.array(mean), deviation, covariance / np.outer(deviation, deviation)))
        )
        return self._known[-1][1]


def check_fluctuations(
    self: Document,
    expression: object,
    values: Values,
    *,
    name: str | None = None,
    given: int | None = None,
    show: bool = True,
    sizes: Sequence[int] | None = None,
    at: Point | None = None,
    over: Point | None = None,
    tolerance: float = Limiting.cap,
    budget: int | None = None,
) -> Checked:
    """Derive and show the fluctuations of `expression`, and claim their bias, variance and shape against draws.

    `expression` is what ``rs.fluctuations`` takes, or its result, and `values` are as in ``check_equivalent``. The
    `tolerance` of the bias is a share of the standard deviation, or of the bias if that is larger. The default `sizes`
    double from about 8, or from about 16 for a spike.
    """
    from ...numeric.fluctuations.result import Fluctuations, fluctuations
    from ...numeric.fluctuations.spikes import AtSpike

    result = expression if isinstance(expression, Fluctuations) else fluctuations(expression, given)
    name, at, items = name or claim_name(self, "fluctuations"), at or {}, result.subject.items
    spikes = {k: item for k, item in enumerate(items) if isinstance(item, AtSpike)}
    drawn = [_of_spike(item) if k in spikes else [item] for k, item in enumerate(items)]
    exprs = list(dict.fromkeys(expr for each in drawn for expr in each))
    readers = [
        ([exprs.index(x) for x in each], spikes[k].index if k in spikes else None) for k, each in enumerate(drawn)
    ]
    witness = limit_witness(exprs, values, at, partial(_read, readers), _DRAWS)
    if sizes is None and witness.size is not None:
        firsts = [size * (2 if spikes else 1) for size in _FIRST_SIZES]
        least = next((size for size in firsts if witness.suits({**at, "p": size})), firsts[0])
        sizes = [least * 2**k for k in range(4)]
    plan, laws = ClaimMaker(self, witness, sizes, at, over or {}, budget), _Laws(result, witness)
    laws(plan.first)
    if any(item.outlier(witness.values(plan.first))[1].multiplicity > 1 for item in spikes.values()):
        raise InputError("the overlap of a repeated spike is not simulated here: claim it with d.limit")
    upper = np.triu_indices(len(items))

    def shape(draws: np.ndarray, **point: Any) -> np.ndarray:
        law = laws(point)
        waves = np.exp(1j * np.multiply.outer((draws - law.mean) / law.deviation, _FREQUENCIES)).mean(axis=0)
        return np.r_[waves.real.ravel(), waves.imag.ravel()][None]

    normal = np.tile(np.exp(-(_FREQUENCIES**2) / 2), len(items))
    claims = (
        plan.claim(
            f"{name}.bias",
            "The bias, in standard deviations",
            lambda **point: (laws(point).mean - laws(point).centre) / laws(point).deviation,
            lambda draws, **point: (draws.mean(axis=0, keepdims=True) - laws(point).centre) / laws(point).deviation,
            tolerance,
            1.0,
        ),
        plan.claim(
            f"{name}.variance",
            "The variances and the correlations" if result.several else "The variance, as a share of its formula",
            lambda **point: laws(point).correlation[upper],
            lambda draws, **point: np.atleast_2d(np.cov((draws / laws(point).deviation).T))[upper][None],
            tolerance,
            1.0,
        ),
        plan.claim(
            f"{name}.shape",
            "The normal shape, by its characteristic function",
            lambda: np.r_[normal, 0 * normal],
            shape,
            tolerance,
            _SHAPE_SCALE,
        ),
    )
    if show:
        self.state_laws(result.sources)
        show_once(self, result.steps)
    return Checked(result, claims)


def _of_spike(item: Any) -> list[Any]:
    if item.index < 0 and item.spikes is not item.origin:
        raise InputError("the right overlap of a least singular value is not simulated here: claim it with d.limit")
    return [item.spikes.matrix, *([] if item.vector is None else [item.vector])]


def _read(readers: Sequence[tuple[list[int], int | None]], arrays: list[np.ndarray]) -> np.ndarray:
    """One column for each scalar, for the eigenvalue at an index, or for its squared cosine with a vector."""
    columns, solved = [], dict[int, Any]()
    for (first, *others), index in readers:
        if index is None:
            columns.append(np.real(arrays[first]))
            continue
        matrices = arrays[first]
        if first not in solved:
            is_hermitian = np.allclose(matrices, matrices.conj().mT, rtol=0, atol=1e-12 * abs(matrices).max())
            solved[first] = np.linalg.eigh(matrices) if is_hermitian else (np.sort(np.linalg.eigvals(matrices).real),)
        if not others:
            columns.append(solved[first][0][:, -1 - index])
            continue
        vectors = arrays[others[0]].reshape(len(matrices), -1)
        columns.append(
            abs(np.vecdot(solved[first][1][..., -1 - index], vectors)) ** 2 / np.vecdot(vectors, vectors).real
        )
    return np.column_stack(columns)
