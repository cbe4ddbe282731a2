"""Expressions, exact moments, rates, deterministic equivalents and derivations."""

from functools import partial

import numpy as np
import sympy as sp

import rmtsym as rs

from . import Job, case, correlated

p, n = sp.symbols("p n", positive=True, integer=True)
lam, t = sp.symbols("lambda t", positive=True)
A, C, mu, I = rs.symmetric("A", p), rs.covariance("C", p), rs.vector("mu", p), sp.Identity(p)
x, W = rs.gaussian("x", mu, C), rs.wishart("W", n, C)
Q = (W / n + lam * I).inv()


def letters(count: int) -> list[sp.MatrixExpr]:
    return [rs.symmetric(f"A{k}", p) for k in range(count)]


def forms(count: int) -> sp.Expr:
    return sp.Add(*(rs.dot(x, B * x) + rs.tr(B * W) for B in letters(count)))


@case("every constructor of a matrix, a scalar or a step", "of each", 10)
def constructors(count: int) -> Job:
    def build(name: str) -> object:
        D, v = rs.covariance(f"D{name}", p), rs.vector(f"v{name}", p)
        y, score = rs.gaussian(name, v, D), rs.dot(v, rs.ones(p)) + rs.tr(D) + rs.logdet(D)
        fixed = rs.matrix(name, p, n), rs.symmetric(name, p), rs.sqrt(D), rs.Blocks([1, 3], [5, 5])
        random = rs.gaussian_matrix(name, p, n), rs.wishart(name, n, D), rs.diagonal(name, n, "exponential(1)")
        points = rs.sample(name, n, v, D), rs.new_point(name, (v, D), (-v, D)), rs.log_density(y, v, D)
        shown = rs.MeanOf(score), rs.VarianceOf(score), rs.CovarianceOf(score, t), rs.Named(name, score).equation()
        step = rs.Step("assumed", rs.Prose(name), [rs.equation(t, rs.Mean(t, t, "pareto(2)"))])
        return (
            fixed,
            random,
            points,
            shown,
            step,
            rs.define(name, D * v),
            rs.kernel(name),
            rs.Undecided(name).explain(),
            rs.data_folder(),
        )

    return lambda: [build(f"a{k}") for k in range(count)]


@case("strategies", "of each", 10)
def strategies(count: int) -> Job:
    s = rs.strategies
    makers = partial(s.numbers, 0, 1), s.ratios, s.spectra, partial(s.covariances, 3), s.laws, s.weights
    return lambda: [make().validate() for make in makers * count]


@case("expectation of (x'Ax)^(k + 2)", "k", 1)
def power(k: int) -> Job:
    return partial(rs.expectation, rs.dot(x, A * x) ** (k + 2))


@case("variance and cumulant of a sum of forms and traces", "matrices", 2)
def variance(count: int) -> Job:
    return lambda: (rs.variance(forms(count)), rs.cumulant(forms(count), rs.logdet(W), rs.tr(W)))


@case("normal_form of tr (sum of matrices)^2", "matrices", 4)
def normal_form(count: int) -> Job:
    return partial(rs.normal_form, rs.tr(sp.MatAdd(*letters(count)) ** 2))


@case("derivative of a sum of traces of resolvents", "terms", 4)
def derivative(count: int) -> Job:
    total = sp.Add(*(rs.tr(B * (C + lam * I).inv()) for B in letters(count)))
    return lambda: (rs.derivative(total, lam, 2), rs.derivative(total, C))


@case("expand a sum of traces and log det", "terms", 2)
def expand(count: int) -> Job:
    D = rs.covariance("D", p)
    return partial(rs.expand, sp.Add(*(rs.tr(B * D.inv()) for B in letters(count))) + rs.logdet(D), {D: C})


@case("latex of a variance", "terms", 20)
def latex(count: int) -> Job:
    return partial(rs.latex, sp.Add(*(rs.variance(rs.dot(x, B * x)) for B in letters(count // 2))))


@case("evaluate a variance, dense", "p", 100)
def evaluate_dense(size: int) -> Job:
    values = {C: correlated(size), A: correlated(size, 0.3), mu: np.full(size, 0.1), n: 2 * size}
    return partial(rs.evaluate, rs.variance(rs.dot(x, A * W.inv() * x)), values)


@case("evaluate a variance, dense, 30 digits", "p", 10)
def evaluate_dense_digits(size: int) -> Job:
    values = {C: correlated(size, 0.3), A: correlated(size, 0.7), mu: np.full(size, 0.1), n: 2 * size}
    return partial(rs.evaluate, rs.variance(rs.dot(x, W.inv() * x) + rs.tr(A * W)), values, digits=30)


@case("evaluate a variance, diagonal, 30 digits", "p", 100)
def evaluate_diagonal_digits(size: int) -> Job:
    values = {C: np.linspace(1, 2, size), mu: np.full(size, 0.1), n: 2 * size}
    return partial(rs.evaluate, rs.variance(rs.dot(x, W.inv() * x)), values, digits=30)


@case("evaluate on a grid of sizes", "points", 100)
def evaluate_grid(count: int) -> Job:
    values = {C: "uniform(1, 2)", p: 100, n: 200 + np.arange(count)}
    return partial(rs.evaluate, rs.variance(rs.tr(W.inv())), values)


@case("evaluate a Mean with a kink", "digits", 30)
def mean(digits: int) -> Job:
    def job() -> object:
        value = rs.evaluate(rs.Mean(sp.Min(t, 2) / (1 + t), t, "abs(student(3))"), {}, digits)
        return value.latex(), value.digits

    return job


@case("rates of a sum of scores", "scores", 1)
def rates(count: int) -> Job:
    g = rs.GaussianMixture()
    (m1, m2), (S1, S2), y = g.sample_means, g.sample_covariances, g.x
    scores = [rs.dot(y - (m1 + m2) / 2, M * (m1 - m2)) for M in (sp.Identity(g.p), g.C1, g.C2, g.C1.inv(), g.C2.inv())]
    scores += [rs.dot(y, M * y) for M in (S1 - S2, g.C1 - g.C2, g.C2.inv() - g.C1.inv())]
    scores += [rs.dot(y, g.mu1 - g.mu2), rs.dot(y, g.C1 * (g.mu1 - g.mu2))]
    return lambda: rs.latex(rs.rates(sp.Add(*scores[:count])))


@case("detection_rates and clustering_rates", "statistics", 1)
def other_rates(count: int) -> Job:
    g, f = rs.GaussianMixture(), rs.kernel("f")
    (m1, m2), (S1, S2) = g.sample_means, g.sample_covariances

    def both(k: int) -> object:
        test = rs.detection_rates(k * rs.dot(m1 - m2, m1 - m2) - rs.tr(S1) / g.n1 - rs.tr(S2) / g.n2)
        return test.minimal, rs.clustering_rates(g, lambda a, b: k * f(rs.dot(a - b, a - b) / g.p)).minimal

    return lambda: [both(k + 1) for k in range(count)]


@case("kernel_equivalent, derived and printed", "kernels", 1)
def kernel_equivalent(count: int) -> Job:
    def derive(k: int) -> str:
        return rs.kernel_equivalent(lambda a, b: sp.exp(-k * rs.dot(a - b, a - b) / a.rows)).latex()

    return lambda: [derive(k + 1) for k in range(count)]


@case("Separation: rewrite and error", "p", 100)
def separation(size: int) -> Job:
    g, classes = rs.GaussianMixture(), rs.Mixture.near_identity(size, (size, size), 4, size**0.5)
    found = rs.rates(rs.log_density(g.x, g.mu1, g.C1) - rs.log_density(g.x, g.mu2, g.C2))

    def job() -> object:
        near = rs.Separation(g)
        margin = near.rewrite(found.signal) / (2 * sp.sqrt(near.rewrite(found.variances[0])))
        return near.error(margin, classes.values), near.definitions

    return job


@case("GaussianMixture and its statistics", "mixtures", 2)
def mixtures(count: int) -> Job:
    def build() -> object:
        g = rs.GaussianMixture(equal_norms=True)
        averages = g.average(1, lambda a: rs.dot(a, g.observed(g.x))), g.pair_average(1, 2, rs.dot)
        return averages, g.unlabelled, g.pooled_covariance, g.sample_covariances, g.scatters, g.latex()

    return lambda: [build() for _ in range(count)]


@case("equivalent of a sum of tr(QAQC), derived and printed", "terms", 1)
def equivalent(count: int) -> Job:
    return lambda: rs.equivalent(sp.Add(*(rs.tr(Q * B * Q * C) for B in letters(count))) / p).latex()


def ridge(size: int, dense: bool = False, **changes: object) -> tuple[rs.Equivalent, dict]:
    values = {"C": correlated(size) if dense else np.linspace(0.5, 3, size), "A": np.linspace(2, 0.1, size)}
    return rs.equivalent(rs.tr(Q * A * Q * C) / p), values | {"n": 2 * size, "lambda": 0.5} | changes


case("evaluate an Equivalent, diagonal", "p", 10_000)(lambda size: partial(rs.evaluate, *ridge(size)))
case("evaluate an Equivalent, dense", "p", 100)(lambda size: partial(rs.evaluate, *ridge(size, True)))
case("evaluate an Equivalent, diagonal, 30 digits", "p", 300)(lambda size: partial(rs.evaluate, *ridge(size), 30))
case("evaluate an Equivalent, dense, 30 digits", "p", 5)(lambda size: partial(rs.evaluate, *ridge(size, True), 30))
case("evaluate an Equivalent, p = 300", "digits", 30)(lambda digits: partial(rs.evaluate, *ridge(300), digits))


@case("evaluate an Equivalent on a grid, p = 300", "points", 100)
def equivalent_grid(count: int) -> Job:
    return partial(rs.evaluate, *ridge(300, **{"lambda": np.geomspace(0.01, 10, count)}))


def spikes(size: int, dense: bool) -> Job:
    j = rs.vector("j", n)
    Y = mu * j.T + rs.sqrt(C) * rs.gaussian_matrix("Z", p, n)
    covariance = correlated(size) if dense else np.linspace(1, 2, size)
    values = {C: covariance, mu: np.full(size, 3 / size**0.5), j: np.resize([1.0, -1.0], 2 * size)}

    def job() -> object:
        found = rs.spikes(Y * Y.T / n)
        overlaps = found.overlap(mu), found.left_overlap(mu), found.right_overlap(j)
        quantities = [found.edge(), found.threshold(rs.dot(mu, mu)), found.location(), *overlaps]
        return rs.evaluate(quantities, values), found.latex()

    return job


case("spikes: edge, threshold, location and overlaps, diagonal", "p", 300)(partial(spikes, dense=False))
case("spikes: the same, dense", "p", 50)(partial(spikes, dense=True))


@case("Derivation: steps and four kinds of claim, verified", "of each", 1)
def claims(count: int) -> Job:
    def job() -> object:
        d = rs.Derivation("claims")
        for k in range(count):
            d.heading("A part"), d.text("Text."), d.assume("Given.", t), d.derive("Hence.", t**k)
            d.table("A table.", ["k"])(lambda: [[1]]), d.figure(f"f{k}", "A figure.")(lambda figure: None)
            d.identity(f"square{k}", "", lambda c: (c * c, c**2), at={"c": k})
            exact = d.exact(f"mean{k}", "", 1, lambda rng: rng.exponential(size=1000))
            d.limit(f"norm{k}", "", 1, lambda rng, p: rng.chisquare(p, 100) / p)
            d.rate(f"slope{k}", "", 1, lambda p: 2 * p + 1, rests_on=[exact])
            d.erratum(f"E{k}", "Doubled.", exact, predict=2), d.covers(f"Item {k}", exact)
        return d.verify(), d.place

    return job


def checked(check: str, *arguments: object, **options: object) -> Job:
    def job() -> object:
        d = rs.Derivation("mine")
        getattr(d, check)(*arguments, **options)
        return d.verify()

    return job


@case("Derivation.check_moments, verified", "p", 5)
def check_moments(size: int) -> Job:
    return checked("check_moments", rs.dot(x, W.inv() * x), {C: np.linspace(1, 2, size), mu: 0.1, n: 4 * size})


@case("Derivation.check_equivalent, verified", "eigenvalues", 3)
def check_equivalent(count: int) -> Job:
    values = {C: f"atoms({list(range(1, count + 1))})", n: 2 * p, lam: 0.5}
    return checked("check_equivalent", rs.tr(Q * Q * C) / p, values)


@case("Derivation.check_spectrum, verified", "eigenvalues", 3)
def check_spectrum(count: int) -> Job:
    return checked("check_spectrum", W / n, {C: f"atoms({list(range(1, count + 1))})", n: 2 * p})


@case("Derivation.check_rates, verified", "scores", 1)
def check_rates(count: int) -> Job:
    g = rs.GaussianMixture()
    m1, m2 = g.sample_means
    jobs = [checked("check_rates", (k + 1) * rs.dot(g.x - (m1 + m2) / 2, m1 - m2)) for k in range(count)]
    return lambda: [job() for job in jobs]


@case("Derivation.check_robust_kernel, verified", "strength", 4)
def check_robust_kernel(strength: int) -> Job:
    model = {"weight": "2/(1+t)", "texture": "gamma(5, 1/5)", "ratio": "1/4", "strength": strength}
    return checked("check_robust_kernel", "spike", model)


@case("Derivation.check_spikes, verified", "strength", 4)
def check_spikes(strength: int) -> Job:
    matrix = rs.wishart("W", n, I + t * mu * mu.T) / n
    return checked("check_spikes", matrix, lambda p: {mu: np.full(p, p**-0.5), n: 2 * p, t: strength}, vector=mu)
