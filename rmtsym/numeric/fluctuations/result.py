"""rs.fluctuations: the normal law of scalars about their deterministic equivalents."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp

from ...core.checks import check
from ...core.errors import InputError, NotComputable
from ...core.results import Part, Result
from ...core.scalars import Tr
from ...core.steps import Steps
from ...core.types import Value
from ...symbolic.contours.words import rational_or_not
from ...symbolic.fluctuations.restating import restated
from ...symbolic.fluctuations.terms import Kind, Term
from ...symbolic.rewrite.independent import has_random_entries
from ..dyson.equivalent import Equivalent
from ..equivalents import as_scalar
from ..evaluate import evaluate
from ..spikes.quantities import SpikeQuantity, Spikes
from .functions import FunctionTerms, WithFunctions
from .normality import check_spread
from .profiles.quantity import ProfileTerms
from .profiles.subject import WithProfiles
from .quantity import Quantity, Shape
from .scalars import Scalars, Values
from .spike_quantity import SpikeTerms
from .spikes import WithSpikes, sources_of

Terms = Quantity | SpikeTerms | ProfileTerms
_ABOUT_THE_MEAN: tuple[Kind, ...] = "centre", "bias"


class Fluctuations(Result):
    """Each part but the variance is derived when it is first asked for. For a list, each gives a tuple."""

    def __init__(self, subject: Scalars | WithSpikes | WithFunctions | WithProfiles, several: bool) -> None:
        self.subject, self.several, self.sources = subject, several, subject.sources
        self._places = range(len(subject.items))

    def __reduce__(self) -> tuple[Any, ...]:
        return Fluctuations, (self.subject, self.several)

    @cached_property
    def centre(self) -> Terms:
        """The deterministic equivalent."""
        return self._quantity([Term("centre", k) for k in self._places])

    @cached_property
    def bias(self) -> Terms:
        """The mean less the centre."""
        return self._quantity([Term("bias", k) for k in self._places])

    @cached_property
    def mean(self) -> Terms:
        """The centre plus the bias."""
        return self._quantity([Term("mean", k) for k in self._places])

    @cached_property
    def variance(self) -> Terms:
        """The mean of the squared modulus of the deviation from the mean."""
        return self._quantity([Term("covariance", k, k) for k in self._places])

    @cached_property
    def covariance(self) -> Terms:
        """The matrix of all covariances. The second factor of each is conjugated."""
        pairs = combinations_with_replacement(self._places, 2)
        return self._quantity([Term("covariance", *pair) for pair in pairs], "matrix")

    def law(self, values: Values) -> Value:
        """The normal law at these values, as a frozen law of ``scipy.stats``. That of a list is multivariate."""
        import scipy.stats

        mean, covariance = np.array(evaluate(self.mean, values)), evaluate(self.covariance, values)
        if covariance.ndim > 2:
            raise InputError("a law needs one value of each parameter; F.mean and F.variance take arrays")
        variances = np.diagonal(covariance).real
        if not (variances > 0).all():
            raise NotComputable("the variance is 0 to this order, so what is left of the noise has no normal law")
        self._check_real(values, variances)
        check_spread(self.sources, self.covariance.linear, values)
        if self.several:
            return scipy.stats.multivariate_normal(mean.real, covariance.real, allow_singular=True)
        return scipy.stats.norm(float(mean.real), float(variances[0]) ** 0.5)

    def _check_real(self, values: Values, variances: np.ndarray) -> None:
        """A scalar is real just if the mean of its square is that of its squared modulus."""
        doubtful = [k for k in self._places if not self.subject.is_real(k)]
        if doubtful:
            terms = [Term(kind, k, k) for kind in ("product", "centre") for k in doubtful]
            squares, centres = np.reshape(evaluate(self._quantity(terms, "list"), values), (2, -1))
            if not np.allclose([squares, centres], [variances[doubtful], centres.real], rtol=1e-9, atol=0):
                raise InputError("a law needs real scalars: for a complex x, take the list [sp.re(x), sp.im(x)]")

    @property
    def steps(self) -> Steps:
        return self._summary[0].steps

    def parts(self) -> Iterable[Part]:
        return self._summary

    @cached_property
    def _summary(self) -> tuple[Terms, *tuple[str, ...]]:
        """Everything over one fixed point; and the reason, if the bias is missing."""
        centres, biases = ([Term(kind, k) for k in self._places] for kind in _ABOUT_THE_MEAN)
        covariances = [Term("covariance", *pair) for pair in combinations_with_replacement(self._places, 2)]
        try:
            return (self._quantity([*centres, *biases, *covariances], "list"),)
        except NotComputable as refusal:
            return self._quantity([*centres, *covariances], "list"), f"No bias is given: {refusal}"

    def _quantity(self, terms: Sequence[Term], shape: Shape | None = None) -> Terms:
        shape, subject = shape or ("list" if self.several else "scalar"), self.subject
        if isinstance(subject, WithProfiles):
            return ProfileTerms(subject, terms, shape)
        if isinstance(subject, WithFunctions):
            return FunctionTerms(subject, terms, shape)
        return SpikeTerms(subject, terms, shape) if isinstance(subject, WithSpikes) else Quantity(subject, terms, shape)

    def _evaluate(self, values: Values, digits: int | None) -> tuple[Any, ...]:
        if not isinstance(self.subject, WithProfiles):
            return tuple(part._evaluate(values, digits) for part in (self.centre, self.bias, self.variance))
        # Together they share their roots and their ladders.
        terms = [Term(kind, k, k) for kind in (*_ABOUT_THE_MEAN, "covariance") for k in self._places]
        found, count = self._quantity(terms, "list")._evaluate(values, digits), len(self._places)
        return tuple(found[k : k + count] if self.several else found[k] for k in range(0, len(terms), count))


def fluctuations(expression: object, given: int | None = None) -> Fluctuations:
    """The bias and the covariance of what `equivalent` takes, or of the location or an overlap of a spike.

    A list is taken jointly. `given` is the class of a new point, if there is one.
    """
    several = isinstance(expression, list | tuple)
    written = list(expression) if isinstance(expression, list | tuple) else [expression]
    if isinstance(expression, Equivalent):
        written, several = list(expression.sources), expression.several
    if not written:
        raise InputError("fluctuations needs at least one scalar; got an empty list")
    items = [each if isinstance(each, SpikeQuantity) else _as_scalar(each, given) for each in written]
    has_spikes, sources = any(isinstance(item, SpikeQuantity) for item in items), sources_of(items)
    check(sp.Function("together")(*(Tr(x.T * x) if x.is_Matrix else x for x in sources)))
    # One chance on independent entries leaves such entries, whose fluctuations are formulas.
    whole = sp.Tuple(*sources)
    if has_random_entries(whole) and (has_spikes or has_random_entries(restated(whole))):
        return Fluctuations(WithProfiles(items), several)
    result = Fluctuations(WithSpikes(items) if has_spikes else rational_or_not(Scalars, WithFunctions, items), several)
    result.variance  # noqa: B018  (what has no variance is refused at once)
    return result


def _as_scalar(written: object, given: int | None) -> sp.Expr:
    if isinstance(written, Spikes):
        raise InputError("fluctuations needs one quantity of the spikes, such as .location() or .overlap(v)")
    return as_scalar(written, given, "fluctuations")
