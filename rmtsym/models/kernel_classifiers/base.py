"""What the two kernel classifiers evaluate alike: the moments and the errors of their scores on given classes."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import sympy as sp
from scipy.special import ndtr

from ...core.arithmetic import DOUBLES
from ...core.errors import InputError, NotComputable
from ...core.kernel import kernel as as_kernel
from ...core.laws import NORMAL
from ...core.scalars import Dot, Tr
from ...core.steps import Step, Steps
from ...numeric.evaluate import evaluate
from ...numeric.orthants.law import ScoreLaw
from ...numeric.quadrature import rule
from ...symbolic.kernel_matrices.entries import POINTS, in_products
from ...symbolic.rates.results.regime import RateFormulas
from ...symbolic.rates.wick.cumulants import KURTOSIS
from ..next_term.population import Array, Population
from ..next_term.rule import Change, is_small, require_small
from ..next_term.table import NodeTable
from .many_judge import judged_law, law_changes
from .many_limit import extends, limit_law
from .many_table import ClassMoments, ClassTable
from .method import KernelMethod
from .prediction import Linear, Prediction, refined, table_of

_ROUNDING = 1e-9
MOST_CLASSES = 26
_NO_LIMIT = "with a small f'(tau), the leading terms of two classes do not fix the limit of more"

_FINITE = Step(
    "assumed",
    "For the values at a given p, the inner product of two points is Gaussian given their norms, and the statistic is "
    "Gaussian given the new point. The next cumulants of both decide whether that is close enough.",
)

_MANY = Step(
    "assumed",
    "With more classes, the statistic of each pair is an inner product with the gap between their mean features, and "
    "the scores are jointly Gaussian. So the signals and the variances of the pairs fix their law.",
)

GivenKernel = Sequence[Any] | Callable[[sp.Expr], Any] | str


class KernelClassifier(KernelMethod):
    """Such a method, with its values on an ``rs.Mixture``."""

    # The functions that run the algorithm, on two classes and on any number.
    algorithms: tuple[str, str]

    @abstractmethod
    def _contrasts(self, shares: Array) -> Array:
        """The score of each of k classes, as a row of labels that sum to 0. The statistic has the labels 1 and -1."""

    @abstractmethod
    def _linear(self, table: NodeTable, means: Array, labels: Array) -> dict[str, Linear]:
        """The statistic with these `labels` on the classes, where the kernel has these `means` between the nodes of
        the `table`. Further entries are for what the classes leave open, each under its name."""

    @property
    def steps(self) -> Steps:
        return Steps([*self.reduction, *self.rates.steps, self.remainder_step, _FINITE, _MANY])

    def predict(self, classes: Any, kernel: GivenKernel) -> Prediction | ScoreLaw:
        """The moments and errors on `classes`, an ``rs.Mixture``: of the statistic for two, and of the scores for more.

        They are those of `limit` where its next terms are small. Elsewhere those terms are kept, and where the ones
        after them are not small either, the values are refused.

        `kernel` is a formula in t, a function of a SymPy expression, or the list f(tau), f'(tau), f''(tau), ...
        """
        formulas, many = self._formulas_for(classes), len(classes.sizes) > 2
        limit: Any = self.limit(classes, kernel) if not many or extends(formulas, self.mixture) else None
        remedy = f"rs.{self.algorithms[many]} runs the algorithm on samples"
        remedy += ", and limit() gives the leading terms all the same" * (limit is not None)
        function = self._at_tau(classes, kernel)[1]
        entry = in_products(self._affinity(function)(*POINTS), self.mixture.equal_norms)
        with np.errstate(all="ignore"):
            found, changes = (self._among_many if many else self._between_two)(classes, entry, remedy)
        if found is None and limit is None:
            raise NotComputable(f"doubles do not show the kernel's variation at this p, and {_NO_LIMIT}")
        require_small(changes, remedy)
        if found is not None and limit is not None:
            changes += law_changes(found, limit, "") if many else found.changes(limit, "")
        best: Prediction | ScoreLaw = limit if limit is not None and is_small(changes) else found
        return best

    def _between_two(self, classes: Any, entry: sp.Expr, remedy: str, every: bool = True) -> tuple[Any, list[Change]]:
        """The values with the next terms kept, or None if doubles do not show those; and the terms after them, with
        `every` variant among those."""
        population = Population(
            np.subtract(*classes.means), classes.covariances, classes.sizes, 1 + classes.kurtosis / 2
        )
        table = table_of(population, entry, remedy)
        variants = self._linear(table, table.values @ table.chances, np.array([1.0, -1]))
        found, changes = refined(table, variants if every else {"": variants[""]})
        if not table.resolves(max(found.deviations), table.centre * np.abs(variants[""].slope).min()):
            return None, []
        return found, changes

    def _among_many(self, classes: Any, entry: sp.Expr, remedy: str) -> tuple[Any, list[Change]]:
        k = len(classes.sizes)
        if k > MOST_CLASSES:
            raise InputError(f"the next terms are found for at most {MOST_CLASSES} classes, not {k}. {remedy}")

        def laws(among: Any, contrasts: Array) -> Iterator[tuple[str, ScoreLaw]]:
            table = ClassTable(ClassMoments.of(among, self.mixture.equal_norms), entry)
            scores = [self._linear(table, table.means, labels) for labels in contrasts]
            return ((cause, table.law([score[cause] for score in scores])) for cause in scores[0])

        contrasts = self._contrasts(np.divide(classes.sizes, sum(classes.sizes)))
        return judged_law(classes, contrasts, laws, lambda pair: self._between_two(pair, entry, remedy, every=False))

    def limit(self, classes: Any, kernel: GivenKernel) -> Prediction | ScoreLaw:
        """The leading terms of the moments and errors, however far the classes are from the limit."""
        formulas = self._formulas_for(classes)
        if len(classes.sizes) == 2:
            return self._limit_of_two(formulas, self._numbers(classes, kernel))
        if not extends(formulas, self.mixture):
            raise NotComputable(f"{_NO_LIMIT}. predict() gives the values at this p")
        level, function = self._at_tau(classes, kernel)
        known = {self.rates.tau: level, self.mixture.p: sp.S(classes.p), KURTOSIS: sp.Float(classes.kurtosis)}
        contrasts = self._contrasts(np.divide(classes.sizes, sum(classes.sizes)))
        return limit_law(
            formulas, self.mixture, classes, lambda x: self.kernel.substitute(x, function).xreplace(known), contrasts
        )

    def _at_tau(self, classes: Any, kernel: Any) -> tuple[sp.Expr, Callable[[sp.Expr], sp.Expr]]:
        """The formulas are expanded about the tau of the plain average of the covariances."""
        traces = [np.trace(C) if C.ndim == 2 else C.sum() for C in classes.covariances]
        level = sp.Float(2 * np.mean(traces) / classes.p)
        function = self._function(kernel, level)
        derivatives = (self.kernel.substitute(self.derivative(j), function) for j in range(3))
        self._check_kernel(*(x.xreplace({self.rates.tau: level}) for x in derivatives))
        return level, function

    def _limit_of_two(self, formulas: RateFormulas, number: Callable[[sp.Expr], sp.Expr]) -> Prediction:
        means, variances = ([float(number(x)) for x in part] for part in (formulas.means or (), formulas.variances))
        laws = [(sp.S.Zero, x) for x in formulas.variances] if formulas.gaussian else formulas.given_norm
        if laws is None:
            raise NotComputable("the score is not Gaussian, even given the norm of the new point")
        # The variance can dip sharply at z = 0, and a tiny error comes from far out in the tails.
        norm, errors = rule(NORMAL, DOUBLES, fineness=8, depth=8), []
        for sign, mean, law in zip((1, -1), means, laws, strict=True):
            shift, variance = (np.polyval(_coefficients(number(part), formulas.z), norm.points) for part in law)
            if not (variance > 0).all():
                raise NotComputable("the score has no noise at leading order: f'(tau) or f''(tau) must not be zero")
            errors.append(float(norm.weights @ ndtr(-sign * (mean + shift) / np.sqrt(variance))))
        return Prediction(tuple(means), tuple(x**0.5 for x in variances), tuple(errors))

    def _formulas_for(self, classes: Any) -> RateFormulas:
        if not all(hasattr(classes, name) for name in ("means", "covariances", "sizes", "entries")):
            raise InputError(f"the classes are an rs.Mixture; got {type(classes).__name__}")
        if classes.equal_norm and not self.mixture.equal_norms:
            raise InputError(f"these classes have equal norms; use {type(self).__name__}(..., equal_norms=True)")
        if classes.entries == "gaussian":
            return self.formulas
        if any(np.ndim(covariance) == 2 for covariance in classes.covariances):
            raise NotComputable(f"with {classes.entries} entries, the formulas need diagonal covariances")
        if not np.isfinite(classes.kurtosis):
            raise NotComputable("the formulas need entries with a fourth moment: more than 4 degrees of freedom")
        return self.formulas.with_kurtosis

    def _numbers(self, classes: Any, kernel: Any) -> Callable[[sp.Expr], sp.Expr]:
        """A function that puts the classes and the kernel into a formula."""
        tau = self.rates.tau
        assert tau is not None
        values = classes.values | {"p": classes.p, KURTOSIS.name: classes.kurtosis}
        function = self._function(kernel, tau)

        def number(formula: sp.Expr) -> sp.Expr:
            formula = self.kernel.substitute(formula, function)
            symbols = {symbol for symbol in formula.atoms(sp.Symbol) if symbol.name in values}
            known = sorted(formula.atoms(Tr, Dot, type(tau)) | symbols, key=str)
            return formula.xreplace(dict(zip(known, map(sp.Float, evaluate(known, values)), strict=True)))

        self._check_kernel(*map(number, map(self.derivative, range(3))))
        return number

    def _function(self, kernel: Any, centre: sp.Expr) -> Callable[[sp.Expr], sp.Expr]:
        listed = isinstance(kernel, tuple | list | np.ndarray)
        return self.kernel.polynomial(list(kernel), centre) if listed else as_kernel(kernel)

    def _check_kernel(self, value: sp.Expr, slope: sp.Expr, curvature: sp.Expr) -> None:
        if not all(x.is_number and x.is_real for x in (value, slope, curvature)):
            raise InputError(f"f, f' and f'' at tau must be real numbers; got {value}, {slope} and {curvature}")
        if self.regime == 2 and abs(slope) > _ROUNDING * abs(curvature):
            raise InputError(f"regime 2 is for f'(tau) = 0, and this kernel has {float(slope):.3g}; use regime 1 or 3")


def _coefficients(polynomial: sp.Expr, z: sp.Symbol) -> list[float]:
    return [float(coefficient) for coefficient in sp.Poly(polynomial, z).all_coeffs()]
