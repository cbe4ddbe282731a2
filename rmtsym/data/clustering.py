"""Robust spectral clustering, as a scikit-learn estimator."""

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.metrics.cluster import contingency_matrix
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ..core.errors import InputError
from ..core.threads import threads_by_size
from ..core.weights import as_shrinkage
from .embedding import Embedding
from .found import Found, NoiseModel
from .misfit import misfit
from .mixture import FittedMixture
from .rows import Units, candidate_units, fingerprints, masses
from .search import solve

if TYPE_CHECKING:
    from ..core.steps import Steps

_COMPLEX = "Complex data not supported. Put the real and imaginary parts side by side, or use robust_eigenpairs."
_MODEL = r"x_i = \mu_a + \sqrt{\tau_i} C^{1/2} w_i"
METHODS = ("mixture", "two-step")
MAX_CLUSTERS = 200
MAX_ORDER = 10_000  # Of the one matrix that is diagonalised: min(n, p).


class RobustSpectralClustering(ClusterMixin, BaseEstimator):
    """Cluster rows x_i = mu_a + sqrt(tau_i) C^(1/2) w_i, whose textures tau_i may be heavy-tailed. Nothing is tuned.

    Parameters
    ----------
    n_clusters : the number of classes.
    method : "mixture" weights each point by its inverse texture, leaves it out of its own projection, and fits a
        mixture in which it has its own variance. "two-step" is the paper's proposal, for comparison; it needs n > p
        or shrinkage, and leaves structure_found_, evidence_ and expected_accuracy_ as None.
    shrinkage : for "two-step", the share of the identity in Maronna's estimator. "mixture" takes any p without it.
    random_state : seeds the starts of the search.

    Attributes
    ----------
    labels_ : the class of each row, numbered from the largest class down.
    probabilities_ : (n, n_clusters), the posterior probability of each class.
    structure_found_ : whether the classes explain the data significantly better than one elliptical law.
    evidence_ : that test's statistic over its critical value.
    expected_accuracy_ : the share of right labels that the model expects; 1/n_clusters if it sees only noise. It is
        None unless the fitted model passes a test of fit, and accuracy_withheld_ then says why.
    cluster_centers_, textures_, strengths_ : the estimates of mu_a, of tau_i (with tr C = p), and of the eigenvalues of
        the covariance of the class means, in the units of the data.
    alpha_, weights_ : the chosen alpha of the weight (1 + alpha)/(alpha + t), and each row's weight, with mean 1.
    embedding_, eigenvalues_ : the rows on the leading eigenvectors, and the spectrum of the weighted scatter.
    noise_ : what the theory needs to predict that spectrum for pure noise.
    standardized_ : whether each column was given its own unit, because only that showed the classes.
    """

    def __init__(
        self, n_clusters: int = 2, *, method: str = "mixture", shrinkage: Any = 0, random_state: Any = 0
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.shrinkage = shrinkage
        self.random_state = random_state

    @threads_by_size
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        k = self._checked_clusters()
        data = self._checked_data(X, ensure_min_samples=2)
        if min(data.shape) > MAX_ORDER:
            raise InputError(f"The data have shape {data.shape}: rows or columns must number at most {MAX_ORDER}.")
        shrinkage = self._checked_shrinkage(data.shape[1])
        keys, first, copy_of, counts = _distinct(data)
        if len(keys) < max(k, 2):
            raise InputError(f"n_clusters={k} needs at least {max(k, 2)} distinct rows, but there are {len(keys)}")
        data = data if len(keys) == len(data) else data[first]
        mass = masses(data, counts)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        if self.method == "two-step":
            from .two_step import two_step

            found = two_step(data, k, rng, shrinkage)
        else:
            found = _by_mixture(data, mass, k, rng)
        self._order = np.argsort(-np.bincount(found.posterior.argmax(axis=0), counts, k), kind="stable")
        posterior = found.posterior[self._order]
        self._rule, self._seen = found.rule, (keys, posterior.T)
        self.probabilities_ = posterior.T[copy_of]
        self.labels_ = self.probabilities_.argmax(axis=1)
        self.evidence_ = found.evidence
        self.structure_found_ = None if found.evidence is None else bool(found.evidence > 1)
        self.expected_accuracy_, self.alpha_, self.standardized_ = found.accuracy, found.alpha, found.standardized
        self.accuracy_withheld_ = found.withheld
        self.weights_ = found.weights[copy_of] / found.weights[copy_of].mean()
        self.embedding_, self.eigenvalues_, self.noise_ = found.embedding[copy_of], found.eigenvalues, found.noise
        self.cluster_centers_, textures, self.strengths_ = _parameters(data, posterior, found.weights * mass, mass)
        self.textures_ = textures[copy_of]
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of each class. A row that was fitted is left out of its own projection, as it was then."""
        check_is_fitted(self)
        data = self._checked_data(X, reset=False)
        probabilities = self._rule(data)[self._order].T
        (seen, known), keys = self._seen, fingerprints(data)
        order = np.argsort(seen)
        nearest = order[np.searchsorted(seen, keys, sorter=order) % len(seen)]
        return np.where((seen[nearest] == keys)[:, None], known[nearest], probabilities)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable class of each row."""
        return self.predict_proba(X).argmax(axis=1)

    @property
    def steps(self) -> "Steps":
        """What the fit assumed, and what it found."""
        from ..core.steps import Step, Steps
        from ..core.text import Prose

        model = Step("assumed", Prose(f"Each row is ${_MODEL}$, with $w_i$ of isotropic direction."))
        return Steps([model, *(Step("evaluated", sentence) for sentence in self.findings())])

    def findings(self) -> list[str]:
        """The result of the fit, in sentences."""
        check_is_fitted(self)
        sizes = ", ".join(map(str, np.bincount(self.labels_, minlength=self.n_clusters)))
        lines = [f"The clusters have {sizes} rows."]
        if self.standardized_:
            lines.append("Each column was given its own unit, which showed the classes much better.")
        if self.structure_found_:
            lines.append(f"Class structure found: the evidence is {self.evidence_:.1f} times what the test needs.")
            if self.expected_accuracy_ is not None:
                lines.append(f"Expected accuracy, if the clusters are the classes: {self.expected_accuracy_:.1%}.")
        elif self.structure_found_ is not None:
            lines.append("No class structure found: one elliptical law explains the data as well.")
            if self.expected_accuracy_ is not None and self.expected_accuracy_ > 1 / self.n_clusters:
                lines.append(
                    "Eigenvalues do stand out from the noise, as they would for overlapping classes or for a common "
                    f"factor. If classes are the cause, the expected accuracy is {self.expected_accuracy_:.1%}."
                )
        if self.accuracy_withheld_:
            lines.append(f"No expected accuracy is given: {self.accuracy_withheld_}.")
        return lines

    def latex(self) -> str:
        check_is_fitted(self)
        strengths = ", ".join(f"{value:.3g}" for value in self.strengths_)
        return rf"{_MODEL}, \quad \alpha = \text{{{self.alpha_:.3g}}}, \quad \hat\ell = (\text{{{strengths}}})"

    def _checked_data(self, X: ArrayLike, **options: Any) -> np.ndarray:
        try:
            data = validate_data(self, X, dtype=np.float64, order="C", ensure_all_finite=False, **options)
        except (TypeError, ValueError) as error:
            if str(error).startswith("Complex data") or str(error).endswith("not 'complex'"):
                raise InputError(_COMPLEX) from None
            if isinstance(error, TypeError):  # which scikit-learn's own checks expect
                raise
            raise InputError(str(error)) from None
        if not np.isfinite(data).all():
            i, j = np.argwhere(~np.isfinite(data))[0]
            raise InputError(f"X[{i}, {j}] is {data[i, j]}, but no entry may be NaN or infinite")
        return data

    def _checked_shrinkage(self, columns: int) -> float:
        shrinkage = float(as_shrinkage(self.shrinkage))
        if shrinkage and self.method != "two-step":
            raise InputError("shrinkage is for the two-step method. The default takes p > n as it is: leave it out")
        if shrinkage and columns > MAX_ORDER:
            raise InputError(f"The two-step method takes at most {MAX_ORDER} columns, not {columns}. Use the default.")
        return shrinkage

    def _checked_clusters(self) -> int:
        k = self.n_clusters
        if not isinstance(k, Integral) or isinstance(k, bool) or not 1 <= k <= MAX_CLUSTERS:
            raise InputError(f"n_clusters must be an integer from 1 to {MAX_CLUSTERS}, not {k!r}")
        if self.method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}")
        return int(k)


def matched_accuracy(labels: ArrayLike, truth: ArrayLike) -> float:
    """The share of right labels under the best one-to-one match of clusters with classes."""
    table = contingency_matrix(truth, labels)
    return float(table[linear_sum_assignment(-table)].sum() / table.sum())


@dataclass(frozen=True)
class _MixtureRule:
    units: Units
    embedding: Embedding
    mixture: FittedMixture

    def __call__(self, data: np.ndarray) -> np.ndarray:
        return self.mixture.explain(self.embedding.project(self.units(data))).posterior


def _by_mixture(data: np.ndarray, mass: np.ndarray, k: int, rng: np.random.Generator) -> Found:
    units, *others = candidate_units(data)
    best, standardized = solve(units(data), mass, k, rng), False
    for other in others:
        # The evidence does not depend on the units, so it can judge between them. The user's own units are preferred.
        rival = solve(other(data), mass, k, rng)
        if rival.evidence > max(1, 1.25 * best.evidence):
            units, best, standardized = other, rival, True
            # A column's spread includes the classes' own, which standardising shrinks. Use the spread within them.
            finer = other.within(data, rival.fit.posterior, rival.fit.weights * mass)
            if (second := solve(finer(data), mass, k, rng)).evidence > rival.evidence:
                units, best = finer, second
    fit = best.fit
    withheld = best.doubt or (misfit(data, units, fit.posterior, fit.weights, rng) if k > 1 else None)
    return Found(
        rule=_MixtureRule(units, best.embedding, fit.mixture),
        posterior=fit.posterior,
        weights=fit.weights,
        embedding=fit.points.z,
        eigenvalues=best.embedding.eigenvalues,
        noise=NoiseModel(
            best.embedding.weights * fit.points.textures if best.embedding.unit else mass, best.embedding.dimension
        ),
        alpha=fit.mixture.alpha,
        evidence=best.evidence,
        accuracy=None if withheld else best.accuracy,
        withheld=withheld,
        standardized=standardized,
    )


def _distinct(data: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows in their order of appearance: keys, places, which one each row is, and counts."""
    keys, first, inverse, counts = np.unique(
        fingerprints(data), return_index=True, return_inverse=True, return_counts=True
    )
    order = np.argsort(first)
    return keys[order], first[order], np.argsort(order)[inverse], counts[order]


def _parameters(
    data: np.ndarray, posterior: np.ndarray, weights: np.ndarray, mass: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The class means, the textures and the strengths. Squares past the range of doubles come out infinite."""
    pulls = (posterior + 1e-100) * weights
    pulls /= pulls.sum(axis=1, keepdims=True)
    centres, shares = pulls @ data, posterior @ mass / mass.sum()
    with np.errstate(over="ignore", invalid="ignore"):
        residuals = centres[posterior.argmax(axis=0)]
        residuals -= data
        squares = np.vecdot(residuals, residuals)
        # The noise of each estimated mean adds to its squared length, and is taken off.
        centring = np.sqrt(shares)[:, None] * (np.eye(len(shares)) - shares)
        spread, noise = centring @ (centres - centres[0]), centring @ pulls
        gram = spread @ spread.T - (noise * squares) @ noise.T
    strengths = np.linalg.eigvalsh(gram)[:0:-1] if np.isfinite(gram).all() else np.full(len(gram) - 1, np.inf)
    return centres, squares / data.shape[1], np.maximum(strengths, 0)
