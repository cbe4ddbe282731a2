"""What users see of a limiting spectral law, whichever solver stands behind it."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, cast

import gmpy2
import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import InputError, NotComputable
from ...core.latex import latex
from ...core.mean import Mean
from ...core.parse import exact
from ...core.results import Result
from ...core.steps import Step, Steps
from ...core.types import Value
from ..digits import IN_DOUBLES, Digits, Effort, confirmed
from .plot import draw
from .quantiles import places, quantiles
from .spectral_mean import SpectralMean

_SHOWN = 8


class SquareRootEdge(NamedTuple):
    """An edge next to which z - `place` = `bend` (m - m(place))^2, so that the density is a square root.

    The bend is positive at an upper edge. `has_pole` says whether the equations have a pole before z has moved a given
    distance along that parabola. A function of a matrix has its edge from the `origin`, an edge of that matrix.
    """

    place: Any
    bend: Any
    has_pole: Callable[[float], bool] = lambda _: False
    origin: "SquareRootEdge | None" = None


class Solver(Protocol):
    """Numbers are those of `effort`. Points are one-dimensional arrays, none of them below the real axis."""

    def edges(self, effort: Effort) -> Any:
        """The ends of the intervals that carry the density, as rows in increasing order."""

    def atoms(self, effort: Effort) -> list[tuple[Any, Any]]:
        """Pairs of a location and a mass."""

    def square_root(self, index: int, effort: Effort) -> SquareRootEdge | None:
        """The finite edge with this index among all the ends; None if the density there is of another kind."""

    def stieltjes(self, z: Any, effort: Effort) -> Any: ...

    def density(self, x: Any, effort: Effort) -> Any: ...

    def cdf(self, x: Any, effort: Effort) -> Any: ...


class ComplexDigits(NamedTuple):
    """A complex number whose printed digits are right."""

    real: Digits
    imag: Digits

    def __complex__(self) -> complex:
        return complex(float(self.real), float(self.imag))

    def __repr__(self) -> str:
        return f"({self.real} {'-' if self.imag < 0 else '+'} {abs(self.imag)}j)"


class Spectrum(Result):
    """A limiting law of eigenvalues: a density on some intervals, and atoms.

    Each method works in doubles, or to `digits` significant digits. Points are numbers or arrays; with `digits` they
    are read exactly, so 0.1 is 1/10.
    """

    def __init__(self, solver: Solver, steps: Callable[[], list[Step]] = list) -> None:
        self._solver, self._steps = solver, steps

    def support(self, digits: int | None = None, certify: bool = False) -> list[tuple[Any, Any]]:
        """The intervals (lower, upper) that carry the density. Atoms are apart."""
        if certify:
            raise NotComputable("edges are certified by SampleCovariance.support and RobustKernel.support only")
        return self._pairs(self._solver.edges, digits, "an edge")

    def edge_roots(self, effort: Effort) -> Any:
        """For a law with an inverse map, its variable at each edge. A proof of the edges starts from there."""
        return self._solver.edge_roots(effort)  # type: ignore[attr-defined]

    def atoms(self, digits: int | None = None) -> list[tuple[Any, Any]]:
        """The pairs (location, mass)."""
        return self._pairs(self._solver.atoms, digits, "an atom")

    def density(self, x: Any, digits: int | None = None) -> Value:
        """The density of the part without atoms."""
        return self._on_line(self._solver.density, x, digits, "the density", (0, 0))

    def cdf(self, x: Any, digits: int | None = None) -> Value:
        """The share of the eigenvalues that are at most x."""
        return self._on_line(self._solver.cdf, x, digits, "the distribution function", (0, 1))

    def quantile(self, levels: Any) -> Value:
        """The least x at which the distribution function reaches each level, in doubles."""
        levels = _levels(levels)
        return cast(Value, quantiles(self, levels.ravel()).reshape(levels.shape)[()])

    def density_quantile(self, levels: Any) -> Value:
        """The quantiles of the part without atoms, rescaled to mass 1."""
        levels, mass = _levels(levels), 1 - sum(mass for _, mass in self.atoms())
        if not self.support():
            raise NotComputable("this law has no density, only atoms")
        return cast(Value, places(self, mass * levels.ravel()).reshape(levels.shape)[()])

    def stieltjes(self, z: Any, digits: int | None = None) -> Value:
        """m(z), the integral of dF(t)/(t - z). On the real axis it is the limit from above."""
        points = _points(z, "z")
        if np.isinf(points).any():
            raise InputError("z must be finite")
        flat, below = points.ravel(), points.ravel().imag < 0
        if digits is None:
            with DOUBLES.active():
                values = self._solver.stieltjes(flat.real + 1j * abs(flat.imag), IN_DOUBLES)
            return np.where(below, values.conj(), values).reshape(points.shape)[()]
        parts = [_exact_parts(point) for point in np.asarray(z, dtype=object).flat]

        def compute(effort: Effort) -> dict[str, Any]:
            convert, found = effort.numbers.convert, {}
            above = np.array([gmpy2.mpc(convert(x), convert(abs(y))) for x, y in parts], dtype=object)
            for index, m in enumerate(self._solver.stieltjes(above, effort)):
                real = m.real if abs(m.real) > 1000 * effort.numbers.epsilon * abs(m) else 0
                found[f"Re m at point {index}"] = real
                found[f"Im m at point {index}"] = -m.imag if below[index] else m.imag
            return found

        found = list(confirmed(compute, digits).values())
        return _shaped(map(ComplexDigits, found[::2], found[1::2]), points.shape)

    def integral(self, mean: Mean, plain: sp.Expr) -> SpectralMean:
        """What evaluates an ``rs.Mean`` over this law."""
        return SpectralMean(mean, plain, self._solver)

    def plot(self, axes: Any, eigenvalues: Any = None) -> None:
        """Draw the law on matplotlib `axes`, over a histogram of `eigenvalues` if they are given."""
        draw(axes, self, eigenvalues)

    @property
    def steps(self) -> Steps:
        return Steps([*self._steps(), Step("evaluated", f"The limiting law has {self._summary()}.")])

    def latex(self) -> str:
        def number(value: float) -> str:
            return latex(sp.Float(value, 7))

        parts = [rf"[{number(lower)}, {number(upper)}]" for lower, upper in self.support()]
        parts += [rf"\{{{number(location)}\}}" for location, _ in self.atoms()]
        return r"\operatorname{supp} F = " + r" \cup ".join(_abridged(parts, r"\dots"))

    def __repr__(self) -> str:
        return f"Limiting spectrum with {self._summary()}"

    def _summary(self) -> str:
        intervals = _abridged([f"[{lower:.7g}, {upper:.7g}]" for lower, upper in self.support()], "...")
        atoms = [f"an atom of mass {mass:.7g} at {location:.7g}" for location, mass in self.atoms()]
        return " and ".join([f"a density on {', '.join(intervals)}"] * bool(intervals) + _abridged(atoms, "..."))

    def _pairs(self, method: Callable[[Effort], Any], digits: int | None, name: str) -> list[tuple[Any, Any]]:
        if digits is None:
            with DOUBLES.active():
                return [(float(first), float(second)) for first, second in method(IN_DOUBLES)]

        def compute(effort: Effort) -> dict[str, Any]:
            values = [value for pair in method(effort) for value in pair]
            return {f"{name} (value {index + 1} of {len(values)})": value for index, value in enumerate(values)}

        found = list(confirmed(compute, digits).values())
        return list(zip(found[::2], found[1::2], strict=True))

    def _on_line(
        self, method: Callable[[Any, Effort], Any], x: Any, digits: int | None, name: str, limits: tuple[int, int]
    ) -> Any:
        """`method` at real points, and `limits` at minus and plus infinity."""
        points = _points(x, "x")
        if points.imag.any():
            raise InputError("x must be real; stieltjes takes complex points")
        flat = points.real.ravel()
        finite, values = np.isfinite(flat), np.where(flat < 0, *limits).astype(float if digits is None else object)
        if digits is None:
            with DOUBLES.active():
                values[finite] = method(flat[finite], IN_DOUBLES)
            return values.reshape(points.shape)[()]
        given = [_exact_parts(point)[0] for point in np.asarray(x, dtype=object).ravel()[finite]]

        def compute(effort: Effort) -> dict[str, Any]:
            values[finite] = method(effort.numbers.array(given), effort)
            return {f"{name} at {flat[index]:g} (point {index})": value for index, value in enumerate(values)}

        return _shaped(confirmed(compute, digits).values(), points.shape)


def _points(given: Any, name: str) -> np.ndarray:
    try:
        points = np.asarray(given)
        if points.dtype.kind not in "iufc":
            values = [exact(point, name) if isinstance(point, str) else point for point in np.array(given, object).flat]
            points = np.array([complex(value) for value in values]).reshape(points.shape)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a number or an array of numbers: {error}") from None
    if np.isnan(points).any():
        raise InputError(f"{name} must not be NaN")
    return points.astype(complex)


def _levels(given: Any) -> np.ndarray:
    levels = _points(given, "a level")
    if levels.imag.any() or not ((levels.real >= 0) & (levels.real <= 1)).all():
        raise InputError("a level must lie between 0 and 1")
    return levels.real


def _exact_parts(point: Any) -> tuple[sp.Expr, sp.Expr]:
    if isinstance(point, sp.Expr):
        real, imaginary = point.as_real_imag()
    else:
        real, imaginary = (point.real, point.imag) if hasattr(point, "imag") else (point, 0)
    return exact(real, "a point"), exact(imaginary, "a point")


def _shaped(values: Any, shape: tuple[int, ...]) -> Any:
    return np.fromiter(values, dtype=object).reshape(shape)[()]


def _abridged(parts: list[str], dots: str) -> list[str]:
    return parts if len(parts) <= _SHOWN else [*parts[: _SHOWN - 2], dots, parts[-1]]
