"""The public face of the model."""

from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike, NDArray

from ...core.arithmetic import DOUBLES
from ...core.errors import InputError, NotComputable
from ...core.latex import latex
from ...core.law_input import as_law
from ...core.laws import Atoms, Law
from ...core.parse import exact, shorten
from ...core.program import Program
from ...core.results import Result
from ...core.steps import Steps
from ...core.text import to_latex
from ...core.weights import read_weight
from ...numeric.digits import Digits, Effort, check_digits
from . import remote, signatures
from .direct import DirectWeighting
from .equivalent import point_law
from .evaluation import SpikeEvaluator, SpikeRegime
from .maronna import MaronnaWeighting
from .sample import as_atoms, sample_size, typical
from .scatter import ScatterMatrix
from .signals import Direction, Means, Strength
from .signatures import Floats, Number, Objects
from .symbols import tau, v
from .weighting import Weighting

if TYPE_CHECKING:
    from ...numeric.spectra.spectrum import ComplexDigits, Spectrum
    from .classes import ClassSpikes
    from .exposition import ExplainedTheory
    from .finite import SampleMeans
    from .proofs.certifier import Certifier


MAX_STRENGTHS = 10**6
SAMPLE_DIGITS = 4
_MEANS = ("spike", "alignment", "error")  # which `samples` averages


class RobustKernel(Result):
    """The limiting spectrum, spikes and eigenvectors of the robust kernel of an elliptical mixture.

    `weight` is Maronna's u as a formula in t, or each point's own weight as a formula in tau. `texture` is the law of
    tau, and `ratio` is p/n. `scatter` is C (the identity by default): a law of eigenvalues, a diagonal or a matrix.
    `direction` says where the mean lies: an eigenvalue of C, a law of eigenvalues, or a vector. By default it is spread
    evenly over all the eigenvectors.

    Methods return `digits` correct digits, 15 by default. Given an array of strengths, they return doubles. With
    `certify` they return an `Enclosure`, an interval that is proved to hold the value.

    With `samples`, the model is for that many points, and gives at most 4 digits. The alignment and the error are then
    means over such samples, and the spike is the median. The rest is for the sample whose textures are the quantiles of
    their law.
    """

    def __init__(
        self,
        weight: object,
        texture: object,
        ratio: object,
        scatter: object = None,
        direction: object = None,
        samples: object = None,
    ) -> None:
        self.ratio = exact(ratio, "ratio")
        if not 0 < self.ratio < 1:
            raise InputError(f"the ratio c = p/n must lie strictly between 0 and 1, but it is {shorten(self.ratio)}")
        self.weight, self.texture = read_weight(weight), as_law(texture, "texture")
        self.samples = None if samples is None else sample_size(samples, self.ratio)
        self._law = point_law().law(self.texture)
        self._weighting = self._weighted(self._law)
        if self.samples:
            self._weighting = self._weighted(as_atoms(*typical(self._law, self.samples), self._law))
        if scatter is None and direction is not None:
            raise InputError("a direction needs a scatter: when C is the identity, all directions are alike")
        self.scatter = scatter if scatter is None or isinstance(scatter, ScatterMatrix) else ScatterMatrix(scatter)
        self._direction = None if self.scatter is None else Direction(self.scatter, direction)
        self._arguments = self.weight, self.texture, self.ratio, scatter, direction
        self._sizes = remote.AtSampleSizes(self._at_size)

    def _at_size(self, samples: int) -> "RobustKernel":
        return RobustKernel(self.weight, self.texture, self.ratio, self.scatter, self._arguments[-1], samples)

    @cached_property
    def _may_be_remote(self) -> bool:
        """Whether this is a limit, and a law in it has values that the largest sample would not hold."""
        laws = [self.texture, *([self.scatter.law] if self.scatter and self.scatter.law is not None else [])]
        held = (isinstance(law, Atoms) and law.probabilities.min() * remote.SIZES[-1] >= 1 for law in laws)
        return not self.samples and not all(held)

    def _weighted(self, law: Law) -> Weighting:
        if self.weight.variable == "t":
            return MaronnaWeighting(self.weight, law, self.ratio)
        return DirectWeighting(point_law().direct(self.weight), law, self.ratio)

    @cached_property
    def _evaluator(self) -> SpikeEvaluator:
        return self._evaluator_seeing(0.0)

    def _evaluator_seeing(self, eigenvalue: float) -> SpikeEvaluator:
        direction = self._direction
        if direction and self.samples:
            direction = direction.in_dimension(round(self.samples * float(self.ratio)), eigenvalue)
        return SpikeEvaluator(self._weighting, direction.scatter if direction else None, direction)

    @cached_property
    def _means(self) -> "SampleMeans":
        from .finite import SampleMeans

        assert self.samples
        return SampleMeans(self._evaluator, self._law, self.samples)

    @cached_property
    def _certifier(self) -> "Certifier":
        from .proofs.certifier import Certifier

        if self.samples:
            raise NotComputable("only a limit can be certified: leave out either samples or certify")
        return Certifier(self._evaluator.branch)

    @property
    def theory(self) -> "ExplainedTheory":
        """The symbols and the derived formulas."""
        from .exposition import explained_theory

        return explained_theory(self.scatter is None)

    @property
    def steps(self) -> Steps:
        steps = self.theory.steps if self.weight.variable == "t" else self.theory.spike_steps
        return Steps([*steps, self._means.step]) if self.samples else steps

    @signatures.value
    def gamma(self, digits: int | None = None, certify: bool = False) -> Any:
        """The limit of tr(C Chat^-1)/p. Tyler's estimator has no scale of its own, and is given that of C."""
        if self.weight.variable != "t":
            raise NotComputable("gamma belongs to Maronna's estimator, and this weight is given directly, in tau")
        if certify:
            return self._certifier.gamma(self._digits(digits))
        return self._evaluator.confirm("value of gamma", self._weighting.gamma, self._digits(digits))

    @signatures.value
    def edge(self, digits: int | None = None, certify: bool = False) -> Any:
        """The right end of the limiting spectrum."""
        if certify:
            return self._certifier.edge(self._digits(digits))
        return self._result(self._evaluator.confirm("edge", self._evaluator.edge, self._digits(digits)), "edge", digits)

    @signatures.value
    def threshold(self, digits: int | None = None, certify: bool = False) -> Any:
        """The strength above which an eigenvalue leaves the spectrum."""
        if certify:
            return self._certifier.threshold(self._digits(digits))
        found = self._evaluator.confirm("threshold", self._evaluator.threshold, self._digits(digits))
        return self._result(found, "threshold", digits)

    @signatures.at_strength
    def spike(self, strength: Any, digits: int | None = None, certify: bool = False) -> Any:
        """The top eigenvalue. At or below the threshold it is the edge."""
        return self._at(strength, "spike", digits, certify)

    @signatures.at_strength
    def alignment(self, strength: Any, digits: int | None = None, certify: bool = False) -> Any:
        """The squared norm of the eigenvector's projection on the class indicators."""
        return self._at(strength, "alignment", digits, certify)

    @signatures.at_strength
    def snr(self, strength: Any, digits: int | None = None, certify: bool = False) -> Any:
        """The squared mean of an entry of the eigenvector over its variance, for a point of texture 1."""
        return self._at(strength, "snr", digits, certify)

    @signatures.at_strength
    def error(self, strength: Any, digits: int | None = None, certify: bool = False) -> Any:
        """How often the sign of the eigenvector errs, for two equal classes with means of squared norm `strength`."""
        return self._at(strength, "error", digits, certify)

    @overload
    def at_spike(self, formula: sp.Expr, strength: Number, digits: int | None = None) -> Digits: ...
    @overload
    def at_spike(self, formula: sp.Expr, strength: ArrayLike, digits: None = None) -> Floats: ...
    @overload
    def at_spike(self, formula: sp.Expr, strength: ArrayLike, digits: int) -> Objects: ...
    def at_spike(self, formula: sp.Expr, strength: Any, digits: int | None = None) -> Any:
        """Any `formula` in the symbols and means of `theory`, at the spike."""
        if not isinstance(formula, sp.Expr):
            raise InputError(
                f"the formula must be a SymPy expression in the symbols of .theory, not {shorten(formula)}"
            )
        return self._at(strength, formula, digits)

    def alignment_limit(self, digits: int | None = None) -> Digits:
        """The alignment as the strength tends to infinity."""

        def compute(effort: Effort) -> Any:
            if not self._evaluator.is_bounded or not self._weighting.has_mean:
                return sp.S.Zero
            nodes = self._weighting.nodes(effort)
            return Program([self.theory.alignment_limit], [v])(effort.numbers, nodes.v, rules={tau: nodes.rule})[0]

        found = self._evaluator.confirm("limit of the alignment", compute, self._digits(digits))
        return self._result(found, "alignment_limit", digits)

    def pole_distance(self, digits: int | None = None) -> Digits:
        """How far the edge lies from the pole of 1/N, as m_+ - m_0. It is 0 if x' has no root, and the alignment then
        jumps at the threshold."""
        return self._evaluator.pole_distance(self._digits(digits))

    def weights(self, textures: ArrayLike) -> NDArray[np.float64]:
        """The limits v(tau gamma) of the weights of points with these textures."""
        points = point_law().textures(non_negative(textures, "textures"))
        gamma = float(self._evaluator.confirm("value of gamma", self._weighting.gamma, self._supplied))
        with DOUBLES.active():
            values: NDArray[np.float64] = self._weighting.v(DOUBLES, gamma, points.ravel()).reshape(points.shape)
        return values

    def entry_law(self, strength: object, textures: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The mean and the standard deviation of sqrt(n) u_i, given these textures. The mean is still to be multiplied
        by e_a sqrt(n/n_a) in class a, which is 1 or -1 for two equal classes with opposite means."""
        formulas, points = self.theory, non_negative(textures, "textures")
        constants = [sp.sqrt(formulas.A2), sp.sqrt(formulas.B2), formulas.position]
        values = [float(self._at_one(exact(strength, "strength"), constant, self._supplied)) for constant in constants]
        parts = [formulas.entry.diff(formulas.j), formulas.entry.diff(formulas.Z)]
        program = Program(parts, [formulas.A, formulas.B, formulas.position, formulas.c, v, tau])
        mean, deviation = program(
            DOUBLES, *values, float(self.ratio), self.weights(points), point_law().textures(points)
        )
        return mean, deviation

    def classes(
        self, means: object, proportions: object = None, *, along: object = None, digits: int | None = None
    ) -> "ClassSpikes":
        """The spikes of k classes. `means` has one row for each, and `proportions` (or sizes) are equal by default.

        If the scatter is a law, `along` lists the eigenvalue of C on each coordinate of the means.
        """
        from .classes import ClassSpikes

        given, evaluator = Means(means, proportions, self.scatter, along), self._evaluator
        if self.samples and given.along is not None:
            evaluator = self._evaluator_seeing(float(max(given.along)))
        found = ClassSpikes.solve(evaluator, given, self._digits(digits))
        if not self._may_be_remote:
            return found
        return replace(found, beside=partial(found.in_samples, self._sizes, means, proportions, along))

    def spectrum(self) -> "Spectrum":
        """The limiting law of the eigenvalues of the estimate of scatter. The kernel has those, and n - p zeros."""
        return self._spectrum

    @cached_property
    def _spectrum(self) -> "Spectrum":
        from .spectrum import limiting_spectrum

        return limiting_spectrum(self._weighting, self.scatter)

    @signatures.on_grid
    def density(self, grid: ArrayLike, digits: int | None = None) -> Any:
        return self._spectrum.density(grid, digits)

    @signatures.on_grid
    def cdf(self, grid: ArrayLike, digits: int | None = None) -> Any:
        return self._spectrum.cdf(grid, digits)

    @overload
    def stieltjes(self, z: complex, digits: None = None) -> complex: ...  # type: ignore[overload-overlap]
    @overload
    def stieltjes(self, z: complex, digits: int) -> "ComplexDigits": ...  # type: ignore[overload-overlap]
    @overload
    def stieltjes(self, z: ArrayLike, digits: None = None) -> NDArray[np.complex128]: ...
    @overload
    def stieltjes(self, z: ArrayLike, digits: int) -> Objects: ...
    def stieltjes(self, z: ArrayLike, digits: int | None = None) -> Any:
        return self._spectrum.stieltjes(z, digits)

    @signatures.intervals
    def support(self, digits: int | None = None, certify: bool = False) -> Any:
        if certify:
            return self._certifier.support(self._spectrum.edge_roots, self._digits(digits))
        *inner, (lower, upper) = self._spectrum.support(self._digits(digits))
        return [*inner, (lower, self._result(upper, "edge", digits))]

    def in_samples(self, strength: object = None) -> dict[int, dict[str, Digits]]:
        """The edge and the threshold for 1,000 and 1,000,000 points, and the spike, the alignment and the error at this
        strength. It is empty unless one of the limits is set by textures that the larger sample would not hold."""
        asked = {"edge": (), "threshold": ()} | dict.fromkeys(() if strength is None else _MEANS, (strength,))
        limits = {name: getattr(self, name)(*at) for name, at in asked.items() if self._may_be_remote}
        if not any(self._sizes.differ(name, limit, *asked[name]) for name, limit in limits.items()):
            return {}
        return self._sizes.each(lambda model: {name: getattr(model, name)(*at) for name, at in asked.items()})

    def _result(self, found: Digits, name: str, digits: int | None, *strength: object) -> Digits:
        if not self._may_be_remote:
            return found
        return remote.RemoteLimit(found, partial(self._sizes.beside, name, found, *strength), bare=digits is not None)

    def remarks(self, strength: object = None) -> list[str]:
        """What a reader needs to know about the boundary cases that this model falls into."""
        remarks = []
        if self.weight.variable == "t" and self.weight.is_tyler:
            remarks.append("Tyler's estimator has no scale of its own. It is given that of C, so that tau v = 1.")
        if self.samples:
            remarks.append(
                f"Over samples of {self.samples:,} points, the spike is about the median, and the alignment and the "
                "error are about the means. The rest is for the sample whose textures are the quantiles of their law."
            )
        elif not self._evaluator.is_bounded:
            remarks.append("The weighted noise is unbounded, and so is the spectrum: no strength gives a spike.")
        elif not self._weighting.has_mean:
            remarks.append(
                "The weights have no finite mean. Points of tiny texture take the spike to infinity and the alignment "
                "to 0, perhaps very slowly, but the signs of the eigenvector still tell the classes apart."
            )
        else:
            if self._evaluator.edge_is_at_pole():
                remarks.append("The edge is set by the rarest textures, so a finite sample approaches it very slowly.")
            if strength is not None and not self._at(strength, "alignment", None):
                remarks.append("The strength does not exceed the threshold, so the top eigenvalue stays at the edge.")
        return remarks

    def rough(self, name: str, strength: float) -> float:
        """The threshold, or another quantity at this strength, in doubles."""
        (value,) = self._evaluator.sweep(name, np.array([strength]))
        if np.isnan(value):
            value = self.threshold() if name == "threshold" else self._at_one(exact(strength), name, self._digits(None))
        return float(value)

    def once(self, name: str, strength: sp.Expr, effort: Effort) -> Any:
        """The same from a single run, for a caller that confirms its own digits."""
        threshold = self._evaluator.threshold(effort)
        if name == "threshold":
            return threshold
        isolated = effort.numbers.convert(strength) > effort.numbers.convert(threshold)
        return self._evaluator.quantity(name, effort, Strength(strength, self._direction), isolated)

    def _digits(self, digits: int | None) -> int:
        asked = self._supplied if digits is None else check_digits(digits)
        return min(asked, SAMPLE_DIGITS) if self.samples else asked

    @property
    def _supplied(self) -> int:
        return self.scatter.max_digits if self.scatter and self.scatter.max_digits else 15

    def _at(self, strength: Any, name: str | sp.Expr, digits: int | None, certify: bool = False) -> Any:
        if certify:
            return self._certifier.at(str(name), strength, self._digits(digits))
        if isinstance(strength, str) or np.ndim(strength) == 0:
            level = exact(strength, "strength")
            if self.samples and name in _MEANS and level >= 0:
                (mean,) = self._means(name, np.array([float(level)]))
                return Digits(f"{mean:.{self._digits(digits) - 1}e}")
            found = self._at_one(level, name, self._digits(digits))
            return self._result(found, name, digits, level) if isinstance(name, str) else found
        if np.size(strength) > MAX_STRENGTHS:
            raise InputError(f"an array holds at most {MAX_STRENGTHS:,} strengths, not {np.size(strength):,}")
        if digits is not None:
            values = np.empty(np.shape(strength), dtype=object)
            for index in np.ndindex(values.shape):
                values[index] = self._at(np.asarray(strength, dtype=object)[index], name, digits)
            return values
        strengths = non_negative(strength, "strengths")
        if self.samples and name in _MEANS:
            return self._means(name, strengths.ravel()).reshape(strengths.shape)
        values = self._evaluator.sweep(name, strengths.ravel())
        for doubtful in np.flatnonzero(np.isnan(values)):
            values[doubtful] = self._at(strengths.flat[doubtful], name, None)
        return values.reshape(strengths.shape)

    def _at_one(self, strength: sp.Expr, name: str | sp.Expr, digits: int) -> Digits:
        if strength < 0:
            raise InputError(f"the strength cannot be negative, but it is {strength}")
        evaluator, signal = self._evaluator, Strength(strength, self._direction)
        regime = evaluator.regime(signal, digits, evaluator.written([strength])) if strength else SpikeRegime(False)

        def compute(effort: Effort) -> Any:
            if isinstance(name, str):
                return evaluator.quantity(name, effort, signal, regime.isolated)
            return evaluator.spike_point(effort, signal, regime)(name)[0]

        lost = regime.lost(evaluator.strong_cancels(name))
        return evaluator.confirm(name if isinstance(name, str) else "formula", compute, digits, lost)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return RobustKernel, (*self._arguments, self.samples)

    def __repr__(self) -> str:
        parts = {name: getattr(self, name) for name in ("weight", "texture", "ratio", "scatter")}
        listed = ", ".join(f"{name}={str(value)!r}" for name, value in parts.items() if value is not None)
        return f"RobustKernel({listed}, samples={self.samples})" if self.samples else f"RobustKernel({listed})"

    def latex(self) -> str:
        name = "u(t)" if self.weight.variable == "t" else r"v(\tau)"
        parts = [f"{name} = {self.weight.latex()}", rf"\tau \sim {self.texture.latex()}", f"c = {latex(self.ratio)}"]
        if self.scatter:
            parts.append(rf"C: \text{{{to_latex(str(self.scatter))}}}")
        return r", \quad ".join([*parts, f"n = {self.samples}"] if self.samples else parts)


def non_negative(values: Any, what: str) -> NDArray[np.float64]:
    array = np.asarray(values)
    if array.dtype.kind not in "fiu":
        array = np.array([float(exact(value, what)) for value in array.astype(object).flat]).reshape(array.shape)
    if not (np.isfinite(array) & (array >= 0)).all():
        raise InputError(f"{what} must be finite and not negative")
    return array.astype(float)
