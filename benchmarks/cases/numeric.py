"""Spectra, the robust kernel, exact laws and the theory of each classifier."""

from functools import partial

import numpy as np
import sympy as sp
from matplotlib.figure import Figure

import rmtsym as rs

from . import Job, case, correlated

p, n, m = sp.symbols("p n m", positive=True, integer=True)
C, T, B = rs.covariance("C", p), rs.covariance("T", n), rs.symmetric("B", p)
X = rs.sqrt(C) * rs.gaussian_matrix("Z", p, n)
S, S2 = X * X.T / n, rs.wishart("V", m, sp.Identity(p)) / m
FAMILY, CAUCHY = "(1+alpha)/(alpha+t)", "abs(student(1))"


def everything(law: rs.SampleCovariance, points: int = 200) -> object:
    grid, levels = np.linspace(0.01, 1.05 * law.support()[-1][1], points), np.linspace(0.01, 0.99, points)
    return law.atoms(), law.density(grid), law.cdf(grid), law.stieltjes(grid + 0.1j), law.quantile(levels)


def to_digits(law: rs.SampleCovariance, digits: int) -> object:
    return law.support(digits), law.density(2, digits), law.cdf(2, digits), law.stieltjes(2 + 1j, digits)


@case("SampleCovariance: support, atoms, density, cdf, stieltjes, quantile", "eigenvalues", 500)
def covariance(size: int) -> Job:
    return lambda: everything(rs.SampleCovariance(np.linspace(1, 10, size), 0.5))


@case("the same, for a continuous law", "points", 1000)
def continuous(points: int) -> Job:
    return lambda: everything(rs.SampleCovariance("uniform(1, 10)", 0.5), points)


@case("SampleCovariance: support, density, cdf, stieltjes", "digits", 10)
def covariance_digits(digits: int) -> Job:
    return lambda: to_digits(rs.SampleCovariance("uniform(1, 3)", "1/2"), digits)


@case("SampleCovariance: proved support", "eigenvalues", 100)
def proved_support(size: int) -> Job:
    law = rs.SampleCovariance(np.linspace(1, 10, size), "1/2")
    return lambda: [
        (edge.latex(), edge.ends()) for edge in (*law.support(30, certify=True)[0], rs.Enclosure.exactly(0))
    ]


@case("SampleCovariance: density_quantile, plot, steps, latex", "eigenvalues", 100)
def plot(size: int) -> Job:
    law, axes = rs.SampleCovariance(np.linspace(1, 10, size), 2), Figure().subplots()
    return lambda: (law.density_quantile(0.5), law.plot(axes), law.steps, law.latex())


@case("spectrum, separable: the six methods", "p", 100)
def separable(size: int) -> Job:
    values = {C: np.linspace(1, 8, size), T: np.linspace(1, 2, 2 * size)}
    return lambda: everything(rs.spectrum(X * T * X.T / n, values))


@case("spectrum, separable: support, density, cdf, stieltjes", "digits", 15)
def separable_digits(digits: int) -> Job:
    values = {p: 1, n: 2, C: "atoms([1, 8])", T: "atoms([1, 2])"}
    return lambda: to_digits(rs.spectrum(X * T * X.T / n, values), digits)


@case("spectrum, MANOVA with a general C: the six methods", "p", 20)
def manova(size: int) -> Job:
    return lambda: everything(rs.spectrum(S * (S + S2).inv(), {C: np.linspace(1, 3, size), n: 2 * size, m: 3 * size}))


@case("spectrum, MANOVA with hard edges: the six methods", "points", 100)
def hard_manova(points: int) -> Job:
    return lambda: everything(rs.spectrum(S * (S + S2).inv(), {C: 1, p: 100, n: 100, m: 100}), points)


@case("spectrum, dense matrices that do not commute: the six methods", "p", 6)
def dense(size: int) -> Job:
    return lambda: everything(rs.spectrum(S + B, {C: correlated(size), B: np.linspace(0, 3, size), n: 2 * size}))


@case("spectrum, a polynomial in one matrix: the six methods", "p", 100)
def polynomial(size: int) -> Job:
    return lambda: everything(rs.spectrum(S * S - 2 * S, {C: np.linspace(1, 3, size), n: 2 * size}))


def robust(**changes: object) -> rs.RobustKernel:
    return rs.RobustKernel(**{"weight": "2/(1+t)", "texture": CAUCHY, "ratio": "1/4"} | changes)


def scalars(model: rs.RobustKernel, digits: int | None = None, **options: bool) -> object:
    constants = [quantity(digits, **options) for quantity in (model.gamma, model.edge, model.threshold)]
    return constants, [f(8, digits, **options) for f in (model.spike, model.alignment, model.snr, model.error)]


@case("RobustKernel: gamma, edge, threshold, spike, alignment, snr, error", "digits", 50)
def robust_digits(digits: int) -> Job:
    return lambda: scalars(robust(), digits)


@case("the same, proved", "digits", 6)
def robust_proved(digits: int) -> Job:
    return lambda: scalars(robust(), digits, certify=True)


@case("the same, for sampled textures", "textures", 10_000)
def robust_samples(count: int) -> Job:
    return lambda: scalars(robust(texture=np.random.default_rng(0).lognormal(size=count)))


@case("the same, for a dense scatter", "p", 100)
def robust_scatter(size: int) -> Job:
    return lambda: scalars(robust(scatter=correlated(size), direction=np.linspace(1, 2, size)))


@case("RobustKernel: a proved threshold for exponential(1)**k", "k", 20)
def robust_power(k: int) -> Job:
    return lambda: robust(weight="3/(2+t)", texture=f"exponential(1)**{k}").threshold(30, certify=True)


@case("RobustKernel: alignment, error, weights, entry_law on a grid", "points", 1000)
def robust_grid(count: int) -> Job:
    model, grid = robust(), np.linspace(0.1, 12, count)
    return lambda: (model.alignment(grid), model.error(grid), model.weights(grid), model.entry_law(8, grid))


@case("RobustKernel: at_spike, alignment_limit, pole_distance, steps, latex", "digits", 30)
def robust_rest(digits: int) -> Job:
    def job() -> object:
        model = robust()
        found = model.at_spike(model.theory.m, 8, digits), model.alignment_limit(digits), model.pole_distance(digits)
        return found, model.remarks(8), model.steps, model.latex()

    return job


@case("RobustKernel.classes, 30 digits", "classes", 3)
def robust_classes(count: int) -> Job:
    means = np.random.default_rng(0).integers(-9, 10, (count, count))
    return lambda: robust().classes(means, digits=30)


@case("RobustKernel: support, density, cdf, stieltjes", "points", 1000)
def robust_spectrum(count: int) -> Job:
    model, grid = robust(), np.linspace(0.01, 5, count)
    return lambda: (
        model.spectrum(),
        model.support(),
        model.density(grid),
        model.cdf(grid),
        model.stieltjes(grid + 0.1j),
    )


case("best_weight", "digits", 6)(lambda digits: partial(rs.best_weight, FAMILY, CAUCHY, "1/4", 8, digits=digits))


@case("phase_diagram, 100 strengths", "weights", 30)
def phases(count: int) -> Job:
    return partial(rs.phase_diagram, FAMILY, np.linspace(0.1, 2.9, count), np.linspace(0, 12, 100), CAUCHY, "1/4")


def chi_square(terms: int) -> rs.GeneralisedChiSquare:
    return rs.GeneralisedChiSquare(np.linspace(-1, 2, terms), 1, np.linspace(0, 1, terms))


def tails(terms: int, points: int) -> object:
    law = chi_square(terms)
    x = np.linspace(law.ppf(0.001), law.isf(0.001), points)
    return law.sf(x), law.cdf(x), law.pdf(x), law.support(), law.mean, law.variance, law.latex()


case("GeneralisedChiSquare: every method, 100 points", "terms", 500)(lambda terms: partial(tails, terms, 100))
case("the same, 50 terms", "points", 100)(lambda points: partial(tails, 50, points))
case("GeneralisedChiSquare.sf, 30 digits", "terms", 100)(lambda terms: partial(chi_square(terms).sf, terms, 30))
case("GeneralisedChiSquare.sf, 20 terms", "digits", 30)(lambda digits: partial(chi_square(20).sf, 30, digits))


def classes(size: int, dense: bool) -> tuple[tuple, tuple]:
    first = correlated(size, 0.3) if dense else np.linspace(1, 1.2, size)
    return (np.full(size, size**-0.5), np.zeros(size)), (first, correlated(size, 0.4) if dense else 1)


case("oracle_error, diagonal", "p", 1000)(lambda size: partial(rs.oracle_error, *classes(size, False)))
case("oracle_error, dense", "p", 100)(lambda size: partial(rs.oracle_error, *classes(size, True)))
case("oracle_error, dense, 30 digits", "p", 10)(lambda size: partial(rs.oracle_error, *classes(size, True), 30))


@case("QuadraticLaw: cdf and steps, dense", "p", 100)
def quadratic_law(size: int) -> Job:
    x = rs.gaussian("x", rs.vector("mu", p), C)

    def job() -> object:
        law = rs.QuadraticLaw(rs.dot(x, B * x), {"mu": 0.1, C: correlated(size), B: np.linspace(-1, 1, size)})
        return law.cdf(0), law.steps

    return job


def ridge_lda(size: int, dense: bool, digits: int | None = None) -> Job:
    def job() -> object:
        model = rs.RidgeLDA(*classes(size, dense), (size, 2 * size))
        return model.errors(0.5, digits=digits), model.best_ridge(), model.steps, model.latex()

    return job


case("RidgeLDA: errors and best_ridge, diagonal", "p", 1000)(partial(ridge_lda, dense=False))
case("the same, dense", "p", 40)(partial(ridge_lda, dense=True))
case("the same, diagonal, 30 digits", "p", 100)(partial(ridge_lda, dense=False, digits=30))


@case("LeastSquaresSVM: predict, best_slope, threshold, steps", "p", 500)
def lssvm(size: int) -> Job:
    def job() -> object:
        model, data = rs.LeastSquaresSVM(), rs.Mixture.near_identity(size, (size, 2 * size), 9, size**0.5)
        return (
            model.predict(data, (1, -0.5, 1)).errors,
            model.best_slope(data),
            model.remainder_exponent(norm_mu=0),
            model.threshold,
            model.steps,
            model.latex(),
        )

    return job


@case("SemiSupervised: predict and steps", "p", 500)
def semi_supervised(size: int) -> Job:
    def job() -> object:
        model, data = rs.SemiSupervised(), rs.Mixture.near_identity(size, (size, 2 * size), 9, size**0.5)
        return model.predict(data, (1, -0.5, 1)), model.steps, model.latex()

    return job


def clustering(size: int, digits: int | None) -> object:
    model = rs.KernelClustering("exp(-t/2)", size, (size, size), 6, covariance=np.linspace(1, 2, size), regime=1)
    found = [quantity(digits) for quantity in (model.edge, model.spike, model.alignment, model.norm_spike)]
    return (
        found,
        model.threshold(digits=digits),
        model.spectrum().support(),
        model.resolvent(2 + 1j),
        model.steps,
        model.latex(),
    )


case("KernelClustering: every method", "p", 100)(lambda size: partial(clustering, size, None))
case("the same, p = 10", "digits", 20)(lambda digits: partial(clustering, 10, digits))


@case("ExtremeLearningMachine: gram, outputs, discrimination, steps", "points", 200)
def machine(count: int) -> Job:
    targets = np.resize([1.0, -1.0], 2 * count)
    points = (np.random.default_rng(0).standard_normal((2 * count, 50)) + 0.2 * targets[:, None]) / 50**0.5

    def job() -> object:
        model = rs.ExtremeLearningMachine("relu", intercept=True)
        outputs = model.outputs(points[:count], targets[:count], points[count:], count, 0.1)
        return (
            model.gram(points[:count]),
            outputs.test_error(targets[count:]),
            model.discrimination,
            model.steps,
            model.latex(),
        )

    return job
