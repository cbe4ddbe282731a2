"""rs.RobustKernel: its quantities, as digits, arrays of doubles or proved intervals."""

from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from ...core.arithmetic import DOUBLES
from ...core.errors import InputError, NotComputable
from ...core.parse import exact, shorten
from ...core.program import Program
from ...core.steps import Steps
from ...core.types import Value
from ...numeric.digits import Digits
from ...numeric.real_arrays import real_array
from . import signatures
from .equivalent import point_law
from .model import SAMPLE_DIGITS, RobustModel
from .signals import Means
from .signatures import Floats, Number, Objects
from .symbols import tau, v

if TYPE_CHECKING:
    from ...numeric.spectra.spectrum import Spectrum
    from .classes import ClassSpikes
    from .detection import NullLaw
    from .exposition import ExplainedTheory
    from .finite import MeansByStrength, SampleMeans
    from .proofs.certifier import Certifier


MAX_STRENGTHS, _MOST_DEVIATIONS = 10**6, 2000
_MEANS = ("spike", "alignment", "error")  # which `samples` averages


class RobustKernel(RobustModel):
    """The limiting spectrum, spikes and eigenvectors of the robust kernel of an elliptical mixture.

    `weight` is Maronna's u as a formula in t, or each point's own weight as a formula in tau. `texture` is the law of
    tau, and `ratio` is p/n. `scatter` is C (the identity by default): a law of eigenvalues, a diagonal or a matrix.
    `direction` says where the mean lies: an eigenvalue of C, a law of eigenvalues, or a vector. By default it is spread
    evenly over all the eigenvectors.

    `shrinkage` is the share of the identity in the estimator, as in `maronna`. With it the ratio may exceed 1. The
    spectrum, the edge and the spike are then those of the shrunk estimator.

    Methods return `digits` correct digits, 15 by default. Given an array of strengths, they return doubles. With
    `certify` they return an `Enclosure`, an interval that is proved to hold the value.

    With `samples`, the model is for that many points, and gives at most 4 digits. The alignment and the error are then
    means over such samples, and the spike is the median. The rest is for the sample whose textures are the quantiles of
    their law.

    `field="complex"` is for circular complex data, whose means may be complex and whose C may be Hermitian. Of the
    limits, only the error changes, since a sign meets only the real part of the noise.
    """

    @cached_property
    def _means(self) -> "SampleMeans | MeansByStrength":
        from .finite import MeansByStrength, SampleMeans
        from .own_mean import sees_its_mean

        assert self.samples
        kind = MeansByStrength if sees_its_mean(self._weighting) else SampleMeans
        return kind(self.evaluator, self._law, self.samples)

    @cached_property
    def _certifier(self) -> "Certifier":
        from .proofs.certifier import Certifier
        from .proofs.proof import BranchEstimates

        if self.samples:
            raise NotComputable("only a limit can be certified: leave out either samples or certify")
        return Certifier(BranchEstimates(self.evaluator.branch), self.field)

    @property
    def theory(self) -> "ExplainedTheory":
        """The symbols and the derived formulas."""
        from .exposition import explained_theory

        return explained_theory(self.scatter is None, self.field, bool(self.shrinkage))

    @property
    def steps(self) -> Steps:
        steps = self.theory.steps if self.weight.variable == "t" else self.theory.spike_steps
        return Steps([*steps, self._means.step]) if self.samples else steps

    @property
    def fluctuation_steps(self) -> Steps:
        """How the standard deviations and the detection threshold are found."""
        from .detection import STEP
        from .own_mean import own_mean_step, sees_its_mean
        from .variances import variances

        own = [own_mean_step()] if sees_its_mean(self._weighting) else []
        return Steps([*variances(bool(self.shrinkage)).steps, *own, *([] if self.shrinkage else [STEP])])

    @signatures.value
    def gamma(self, digits: int | None = None, certify: bool = False) -> Any:
        """The limit of tr(C Chat^-1)/p. Unless shrunk, Tyler's estimator has no scale, and is given that of C."""
        if self.weight.variable != "t":
            raise NotComputable("gamma belongs to Maronna's estimator, and this weight is given directly, in tau")
        return (self._certifier if certify else self.evaluator).gamma(self._digits(digits))

    @signatures.value
    def edge(self, digits: int | None = None, certify: bool = False) -> Any:
        """The right end of the limiting spectrum."""
        return self._certifier.edge(self._digits(digits)) if certify else self._confirmed("edge", digits)

    @signatures.value
    def threshold(self, digits: int | None = None, certify: bool = False) -> Any:
        """The strength above which an eigenvalue leaves the spectrum."""
        return self._certifier.threshold(self._digits(digits)) if certify else self._confirmed("threshold", digits)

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

    def spike_sd(self, strength: Any, *, given_textures: bool = False) -> Value:
        """The standard deviation of the top eigenvalue over data sets of `samples` points.

        Their textures are drawn independently, or with `given_textures` are the same in each.
        """
        return self._deviation("spike", strength, given_textures)

    def alignment_sd(self, strength: Any, *, given_textures: bool = False) -> Value:
        """The same for the alignment."""
        return self._deviation("alignment", strength, given_textures)

    def detection_threshold(self, false_alarm: Number, *, given_textures: bool = False) -> Digits:
        """The value that the top eigenvalue of `samples` points without classes exceeds with this probability."""
        from .detection import LEAST_RATE

        rate = exact(false_alarm, "false_alarm")
        if not LEAST_RATE <= float(rate) <= 1 - LEAST_RATE:
            raise InputError(f"false_alarm is a chance from {LEAST_RATE:g} to 1 - {LEAST_RATE:g}, not {float(rate):g}")
        return _rounded(self._null_law.threshold(float(rate), given_textures), SAMPLE_DIGITS + 2)

    @cached_property
    def _null_law(self) -> "NullLaw":
        from .detection import MOST_SAMPLES, NullLaw

        if self.shrinkage:
            raise NotComputable(
                "the detection threshold holds a shift by the estimated weights, which is derived only without "
                "shrinkage. Simulate data without classes, with elliptical_mixture and robust_eigenpairs"
            )
        if (size := self._fluctuating_size("a detection threshold")) > MOST_SAMPLES:
            raise InputError(f"a detection threshold is found for at most {MOST_SAMPLES:,} samples, not {size:,}")
        return NullLaw(self.evaluator, self._in_the_limit, size)

    def _deviation(self, name: str, strength: Any, given_textures: bool) -> Any:
        from .deviations import deviations

        size = self._fluctuating_size("a standard deviation")
        if not self._in_the_limit.has_moment(2):
            raise NotComputable(
                "the weights have no finite variance, so the smallest textures set the fluctuations of the spike, "
                "which are not normal. Take a bounded weight, or simulate with elliptical_mixture and robust_eigenpairs"
            )
        strengths = non_negative(strength if _is_array(strength) else _strength(strength), "strengths")
        if strengths.size > _MOST_DEVIATIONS:
            raise InputError(f"an array holds at most {_MOST_DEVIATIONS:,} strengths here, not {strengths.size:,}")
        if not strengths.size:
            return strengths
        found = getattr(deviations(self.evaluator, size, strengths.ravel(), given_textures), name)
        return found.reshape(strengths.shape) if strengths.ndim else _rounded(found[0], SAMPLE_DIGITS)

    def _fluctuating_size(self, what: str) -> int:
        if not self.samples:
            raise InputError(f"{what} needs the number of points: give samples")
        scatter = self.scatter.support[1] if self.scatter else 1
        if not self._in_the_limit.is_bounded or scatter == np.inf:
            raise NotComputable(
                f"the weighted noise is unbounded, so its largest terms set the top eigenvalue, and {what} is not "
                "derived. Take a weight with (1 - shrinkage) c t u(t) below 1, and a bounded scatter"
            )
        return self.samples

    def alignment_limit(self, digits: int | None = None) -> Digits:
        """The alignment as the strength tends to infinity."""
        return self._confirmed("alignment_limit", digits)

    def scatter_error(self, digits: int | None = None) -> Digits:
        """The limit of |Chat - C|^2/p in Frobenius's norm, once both are scaled to the trace p."""
        return self._confirmed("scatter_error", digits)

    def pole_distance(self, digits: int | None = None) -> Digits:
        """How far the edge lies from the pole of 1/N, as m_+ - m_0. It is 0 if x' has no root, and the alignment then
        jumps at the threshold."""
        return self.evaluator.pole_distance(self._digits(digits))

    def weights(self, textures: ArrayLike) -> Floats:
        """The limits v(tau gamma) of the weights of points with these textures."""
        points = point_law().textures(non_negative(textures, "textures"))
        gamma = float(self.evaluator.gamma(self.evaluator.default_digits))
        with DOUBLES.active():
            return self._weighting.v(DOUBLES, gamma, points.ravel()).reshape(points.shape)

    def entry_law(self, strength: object, textures: ArrayLike) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of sqrt(n) u_i, given these textures. The mean is still to be multiplied
        by e_a sqrt(n/n_a) in class a, which is 1 or -1 for two equal classes with opposite means. For complex data the
        noise is circular: its real and imaginary parts each have half of this variance."""
        formulas, points = self.evaluator.formulas, non_negative(textures, "textures")
        constants = [sp.sqrt(formulas.A2), sp.sqrt(formulas.B2), formulas.position]
        level, digits = _strength(strength), self.evaluator.default_digits
        values = [float(self.evaluator.at(constant, level, digits)) for constant in constants]
        parts = [formulas.entry.diff(formulas.j), formulas.entry.diff(formulas.Z)]
        program = Program(parts, [formulas.A, formulas.B, formulas.position, formulas.c, v, tau])
        weights = self.weights(points)
        mean, deviation = program(DOUBLES, *values, float(self.ratio), weights, point_law().textures(points))
        return mean, deviation

    def classes(
        self, means: object, proportions: object = None, *, along: object = None, digits: int | None = None
    ) -> "ClassSpikes":
        """The spikes of k classes. `means` has one row for each, and `proportions` (or sizes) are equal by default.

        If the scatter is a law, `along` lists the eigenvalue of C on each coordinate of the means.
        """
        from .classes import ClassSpikes

        given, evaluator = Means(means, proportions, self.scatter, along, self.field), self.evaluator
        if self.samples and given.along is not None:
            evaluator = self._evaluator_seeing(float(max(given.along)))
        found = ClassSpikes.solve(evaluator, given, self._digits(digits))
        if not self._may_be_remote:
            return found
        return replace(found, beside=partial(found.in_samples, self._sizes, means, proportions, along))

    def spectrum(self) -> "Spectrum":
        """The limiting law of the eigenvalues of the estimate of scatter. The kernel has the min(n, p) largest."""
        return self._spectrum

    @cached_property
    def _spectrum(self) -> "Spectrum":
        from .spectrum import limiting_spectrum

        return limiting_spectrum(self._weighting, self.scatter)

    def density(self, grid: ArrayLike, digits: int | None = None) -> Value:
        return self._spectrum.density(grid, digits)

    def cdf(self, grid: ArrayLike, digits: int | None = None) -> Value:
        return self._spectrum.cdf(grid, digits)

    def stieltjes(self, z: ArrayLike, digits: int | None = None) -> Value:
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

    def _confirmed(self, name: str, digits: int | None) -> Digits:
        found = self.evaluator.confirm(name.replace("_", " "), getattr(self.evaluator, name), self._digits(digits))
        return self._result(found, name, digits)

    def remarks(self, strength: object = None) -> list[str]:
        """What a reader needs to know about the boundary cases that this model falls into."""
        remarks = []
        if self._weighting.has_free_scale:
            remarks.append("Tyler's estimator has no scale of its own. It is given that of C, so that tau v = 1.")
        if self.samples:
            remarks.append(
                f"Over samples of {self.samples:,} points, the spike is about the median, and the alignment and the "
                "error are about the means. The rest is for the sample whose textures are the quantiles of their law."
            )
        elif not self.evaluator.is_bounded:
            remarks.append("The weighted noise is unbounded, and so is the spectrum: no strength gives a spike.")
        elif not self._weighting.has_mean:
            remarks.append(
                "The weights have no finite mean. Points of tiny texture take the spike to infinity and the alignment "
                "to 0, perhaps very slowly, but the signs of the eigenvector still tell the classes apart."
            )
        else:
            if self.evaluator.edge_is_at_pole():
                remarks.append("The edge is set by the rarest textures, so a finite sample approaches it very slowly.")
            if strength is not None and not self._at(strength, "alignment", None):
                remarks.append("The strength does not exceed the threshold, so the top eigenvalue stays at the edge.")
        return remarks

    def rough(self, name: str, strength: float) -> float:
        """A quantity in doubles, at this strength if it has one."""
        if name == "scatter_error":
            return float(self.scatter_error(10))
        (value,) = self.evaluator.over_strengths(name, np.array([strength]))
        if not np.isnan(value):
            return float(value)
        if name == "threshold":
            return float(self.threshold())
        return float(self.evaluator.at(name, exact(strength), self._digits(None)))

    def _at(self, strength: Any, name: str | sp.Expr, digits: int | None, certify: bool = False) -> Any:
        if _is_array(strength):
            return self._at_each(strength, name, digits, certify)
        level, count = _strength(strength), self._digits(digits)
        if certify:
            return self._certifier.at(name, level, count)
        if self.samples and name in _MEANS:
            (mean,) = self._means(name, np.array([float(level)]))
            return _rounded(mean, count)
        found = self.evaluator.at(name, level, count)
        return self._result(found, name, digits, level) if isinstance(name, str) else found

    def _at_each(self, strength: Any, name: str | sp.Expr, digits: int | None, certify: bool) -> Any:
        if np.size(strength) > MAX_STRENGTHS:
            raise InputError(f"an array holds at most {MAX_STRENGTHS:,} strengths, not {np.size(strength):,}")
        if certify or digits is not None:
            values = np.empty(np.shape(strength), dtype=object)
            for index, one in np.ndenumerate(np.asarray(strength, dtype=object)):
                values[index] = self._at(one, name, digits, certify)
            return values
        strengths = non_negative(strength, "strengths")
        if self.samples and name in _MEANS:
            return self._means(name, strengths.ravel()).reshape(strengths.shape)
        values = self.evaluator.over_strengths(name, strengths.ravel())
        for doubtful in np.flatnonzero(np.isnan(values)):
            values[doubtful] = self._at(strengths.flat[doubtful], name, None)
        return values.reshape(strengths.shape)


def _rounded(value: float, digits: int) -> Digits:
    return Digits(f"{value:.{digits - 1}e}")


def _is_array(strength: Any) -> bool:
    try:
        return np.ndim(strength) > 0
    except ValueError:
        raise InputError("strengths must be numbers in rows of one length") from None


def _strength(value: object) -> sp.Expr:
    if (strength := exact(value, "strength")) < 0:
        raise InputError(f"the strength cannot be negative, but it is {strength}")
    return strength


def non_negative(values: object, what: str) -> Floats:
    array = real_array(values, what).astype(float)
    if (array < 0).any():
        raise InputError(f"{what} must be finite and not negative")
    return array
