"""rs.largest_eigenvalue: Tracy and Widom's law at a regular edge, or the normal law of a spike."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import InputError, NotComputable
from ...core.results import Part, Result
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...core.types import Value
from ...symbolic.dyson.thin import has_thin
from ...symbolic.fluctuations.scope import check_known
from ...symbolic.rewrite.independent import has_random_entries
from ..digits import IN_DOUBLES, check_digits, confirmed
from ..real_arrays import probabilities, real_array
from ..spectra.expression import MatrixSpectrum, spectrum
from ..spikes.outliers import Outliers
from ..spikes.quantities import Spikes
from ..tracy_widom.law import TracyWidom
from .edge import UpperEdge
from .entries import EntryEdge, has_other_entries, profile_spikes
from .perturbed import pull, spike_law

_UNIVERSAL = Prose(
    r"At the upper edge $E$ two roots of these equations meet, and $z - E \approx k\,(m - m(E))^2$. The largest of $p$ "
    r"eigenvalues is then $E + k^{1/3} p^{-2/3}$ times a Tracy-Widom variable. Its $\beta$ is 1 if the second moment "
    r"of the resolvent is singular at $E$ with transposes as it is with adjoints, and otherwise 2."
)
_HALVED = Prose(
    r"For a real white Wishart matrix, the edge is taken with each of its two sizes less $1/2$. That removes the error "
    r"of order $p^{-1/3}$."
)
_PULLED = Prose(
    r"The terms of finite rank give no spike. If their determinant is $D(E)\,(1 + \sqrt{s}/w)$ at $s$ scales from the "
    r"edge, they move the centre by $1/w$ scales."
)
_BIASED = Prose(
    r"The kurtosis of the entries, or a diagonal with another variance, moves the edge by order $1/p$. So the centre "
    r"is shifted until it accounts for the term in $(z - E)^{-1/2}$ of the bias of the trace of the resolvent."
)


class LargestEigenvalue(Result):
    """The law of ``centre + scale * X``. X has the Tracy-Widom law with this `beta`; if that is None, X is normal.

    The methods take numbers or arrays, and give doubles.
    """

    centre: Value
    scale: Value
    beta: int | None

    def __init__(self, matrix: object, values: Mapping[Any, Any], digits: int | None = None) -> None:
        self._digits = None if digits is None else check_digits(digits)
        bulk = spectrum(matrix)
        self.matrix, self._values = bulk.matrix, dict(values)
        self.sources = (self.matrix,)
        outliers: Outliers | None
        if has_random_entries(self.matrix):
            spikes, outliers = profile_spikes(self.matrix, values)
        else:
            if not bulk.solved.rewriting.is_exact:
                check_known([self.matrix])
            spikes = _spikes(bulk)
            outliers = Outliers(spikes, spikes.perturbation, values) if spikes else None
        if spikes and outliers and (normal := spike_law(spikes, outliers, values, digits)):
            (self.centre, self.scale, self._steps), self.beta = normal, None
        else:
            self._at_edge(bulk, outliers)

    def _at_edge(self, bulk: MatrixSpectrum, outliers: Outliers | None) -> None:
        values = self._values
        edge = EntryEdge(bulk, values) if has_other_entries(bulk) else UpperEdge(bulk.at(values), values)
        shift = pull(outliers, edge.place, edge.scale) if outliers else 0
        shift += edge.shift_from_bias() if edge.is_biased else 0
        if self._digits is None:
            with DOUBLES.active():
                centre, scale = map(float, edge.centre_and_scale(IN_DOUBLES))
            found: Any = centre + shift * scale, scale
        elif outliers or edge.is_biased:
            raise NotComputable(
                "with terms of finite rank, or entries that are not Gaussian, the centre is known in doubles only; "
                "leave out digits"
            )
        else:
            names = "the centre", "the scale"
            found = confirmed(lambda run: dict(zip(names, edge.centre_and_scale(run), strict=True)), self._digits)
            found = found.values()
        (self.centre, self.scale), self.beta = found, edge.beta
        used = {_UNIVERSAL: True, _HALVED: edge.is_halved, _BIASED: edge.is_biased, _PULLED: outliers}
        assumed = [text for text in used if used[text]]
        self._steps = lambda: [*bulk.at(values).steps, *(Step("assumed", text) for text in assumed)]

    def cdf(self, x: Any) -> Value:
        return self._law.cdf(self._standardised(x))

    def sf(self, x: Any) -> Value:
        """The chance that the largest eigenvalue exceeds x: the p-value of an observed one."""
        return self._law.sf(self._standardised(x))

    def pdf(self, x: Any) -> Value:
        return self._law.pdf(self._standardised(x)) / float(self.scale)

    def ppf(self, probability: Any) -> Value:
        return self._placed(self._law.ppf(probabilities(probability)[0].astype(float)))

    def isf(self, probability: Any) -> Value:
        """The level that is exceeded with this probability: the threshold of a test."""
        return self._placed(self._law.isf(probabilities(probability)[0].astype(float)))

    def mean(self) -> Value:
        return self._placed(self._law.mean())

    def var(self) -> Value:
        return float(self.scale) ** 2 * self._law.var()

    @property
    def _law(self) -> Any:
        if self.beta:
            return TracyWidom(self.beta)
        from scipy.stats import norm

        return norm

    def _standardised(self, x: Any) -> Any:
        return (real_array(x, "x", infinite=True).astype(float) - float(self.centre)) / float(self.scale)

    def _placed(self, standard: Any) -> Any:
        return float(self.centre) + float(self.scale) * standard

    def _evaluate(self, values: Mapping[Any, Any], digits: int | None) -> "LargestEigenvalue":
        named = {getattr(key, "name", key): value for key, value in (*self._values.items(), *values.items())}
        return LargestEigenvalue(self.matrix, named, digits)

    def __reduce__(self) -> tuple[Any, ...]:
        return LargestEigenvalue, (self.matrix, self._values, self._digits)

    @property
    def steps(self) -> Steps:
        return Steps([*self._steps(), Step("evaluated", "At these sizes,", [self._formula()])])

    def _formula(self) -> sp.Equality:
        centre, scale = (sp.S(number) if self._digits else sp.Float(number, 7) for number in (self.centre, self.scale))
        variable = sp.Symbol(f"TW_{self.beta}") if self.beta else sp.Function("N")(0, 1)
        return equation(sp.Symbol("lambda_max"), sp.Add(centre, scale * variable, evaluate=False))

    def parts(self) -> Iterable[Part]:
        return [self._formula()]


def largest_eigenvalue(
    expression: object, values: Mapping[Any, Any] | None = None, digits: int | None = None
) -> LargestEigenvalue:
    """The approximate law of the largest eigenvalue of a matrix expression, at the sizes in `values`.

    It is Tracy and Widom's at a regular edge, and normal for a spike above its threshold. `digits` are those of its
    centre and scale.
    """
    return LargestEigenvalue(expression, values or {}, digits)


def _spikes(bulk: MatrixSpectrum) -> Spikes | None:
    """None unless there is a term of finite rank: as written, or in the mean of a random matrix."""
    system = bulk.solved.limit.system
    cores = [stage.core for stage in system.stages[-1:] if stage.core]
    if has_thin(bulk.matrix, system.algebra.finite) or any(core.bordering[1] for core in cores):
        # A vector may cancel, as the mean does in a sample covariance.
        with suppress(InputError):
            return Spikes(bulk.matrix)
    return None
