"""Claims about a limiting spectrum, checked on the eigenvalues of the expression itself."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import sympy as sp

from ...core.text import Prose
from ..claims import Exact, Point
from ..document import Document
from .sentences import claim_name, show_once, state_matrix
from .witness import Checked, ClaimMaker, Values, limit_witness

# The distribution function is checked at these quantiles of the density, to a share of the mass.
_LEVELS = np.array([0.03, 0.1, 0.25, 0.4, 0.6, 0.75, 0.9, 0.97])
_HISTOGRAM = 4000
_ROWS = 8


def check_spectrum(
    self: Document,
    matrix: object,
    values: Values,
    *,
    name: str | None = None,
    show: bool = True,
    sizes: Sequence[int] | None = None,
    at: Point | None = None,
    over: Point | None = None,
    tolerance: float = Exact.cap,
    budget: int | None = None,
) -> Checked:
    """Derive the limiting spectrum of `matrix`, show it over a simulated histogram, and claim it against draws.

    One claim is about the distribution function, and one about the Stieltjes transform just above the bulk. `values`
    are as in ``check_equivalent``.
    """
    from ...numeric.spectra.expression import MatrixSpectrum, spectrum

    result = matrix if isinstance(matrix, MatrixSpectrum) else spectrum(matrix)
    name = name or claim_name(self, "spectrum")
    witness = limit_witness([result.matrix], values, at or {}, lambda arrays: eigenvalues(arrays[0]))
    plan = ClaimMaker(self, witness, sizes, at or {}, over or {}, budget)
    # The probes are those of the largest p, at every p.
    largest = {"p": plan.first["p"]} if plan.grows else {}

    @lru_cache(maxsize=16)
    def law(**point: Any) -> Any:
        return result.at(witness.values(point))

    @lru_cache(maxsize=16)
    def probes(**point: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Real points, complex points, and the size of the transform there."""
        limit = law(**point)
        x = limit.density_quantile(_LEVELS)
        z = x[1::2] + 0.25j * (x[-2] - x[1])
        return x, z, abs(limit.stieltjes(z))

    def distribution(**point: Any) -> Any:
        return law(**point).cdf(probes(**point | largest)[0])

    def shares(draws: np.ndarray, **point: Any) -> Any:
        return (draws.real[:, :, None] <= probes(**point | largest)[0]).mean(axis=1)

    def transform(**point: Any) -> Any:
        _, z, moduli = probes(**point | largest)
        return _parts(law(**point).stieltjes(z) / moduli)

    def traces(draws: np.ndarray, **point: Any) -> Any:
        _, z, moduli = probes(**point | largest)
        return _parts((1 / (draws[:, :, None] - z)).mean(axis=1) / moduli)

    claims = (
        plan.claim(f"{name}.cdf", "The distribution function at 8 quantiles", distribution, shares, tolerance, 0.5),
        plan.claim(f"{name}.stieltjes", "The Stieltjes transform at 4 points", transform, traces, tolerance, 1.0),
    )
    if show:
        state_matrix(self, result.matrix if matrix is result else sp.S(matrix))
        show_once(self, result.steps)
        _present(self, name, partial(law, **plan.first), partial(witness, **plan.first), plan.place)
    return Checked(result, claims)


def _present(derivation: Document, name: str, law: Any, simulate: Any, place: str) -> None:
    @derivation.table(Prose(f"The support of the limiting spectrum at {place}."), ["part", "from", "to", "mass"])
    def rows() -> Iterator[list[Any]]:
        limit = law()
        support, atoms = limit.support(), limit.atoms()
        for lower, upper in support[:_ROWS]:
            mass = limit.cdf(upper) - limit.cdf(lower) - sum(m for location, m in atoms if lower < location <= upper)
            yield ["density", f"{lower:.10g}", f"{upper:.10g}", f"{mass:.8g}"]
        if len(support) > _ROWS:
            yield [f"{len(support) - _ROWS} more intervals", f"{support[_ROWS][0]:.10g}", f"{support[-1][1]:.10g}", ""]
        for location, mass in atoms:
            yield ["atom", f"{location:.10g}", f"{location:.10g}", f"{mass:.8g}"]

    @derivation.figure(name, Prose(f"The limiting spectrum over simulated eigenvalues, at {place}."))
    def draw(figure: Any, rng: np.random.Generator) -> None:
        found = [simulate(rng).real.ravel()]
        while len(found) * found[0].size < _HISTOGRAM:
            found.append(simulate(rng).real.ravel())
        law().plot(figure.subplots(), np.concatenate(found))


def eigenvalues(matrices: np.ndarray) -> np.ndarray:
    from ...simulate.arrays import is_hermitian

    return np.linalg.eigvalsh(matrices) if is_hermitian(matrices) else np.linalg.eigvals(matrices)


def _parts(numbers: np.ndarray) -> np.ndarray:
    return np.concatenate([numbers.real, numbers.imag], axis=-1)
