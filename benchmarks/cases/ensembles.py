"""Other ensembles, profiles, functions of a matrix and of its entries, and the laws of statistics."""

from functools import partial

import numpy as np
import sympy as sp

import rmtsym as rs

from . import Job, case, correlated
from .symbolic import A, C, I, Q, W, checked, lam, mu, n, p, t

V, j, Z = rs.matrix("V", p, n), rs.vector("j", n), rs.gaussian_matrix("Z", p, n)
S, PROFILED = W / n, rs.hadamard(V, Z)


def profile(size: int) -> dict:
    """Variances of full rank, and a signal that no symmetry helps."""
    rng = np.random.default_rng(0)
    rows, columns = np.linspace(0, 1, size)[:, None], np.linspace(0, 1, 2 * size)
    deviations = 0.5 + np.exp(-4 * abs(rows - columns)) + 0.2 * rng.random((size, 2 * size))
    return {V: deviations, mu: 3 * rng.standard_normal(size) / size**0.5, j: rng.choice([-1.0, 1.0], 2 * size)}


for k in (4, 6, 8):
    case(f"variance of tr S^{k}", "", 0)(lambda _, k=k: partial(rs.variance, rs.tr(S**k)))
    case(f"fluctuations of tr S^{k}", "", 0)(lambda _, k=k: lambda: rs.fluctuations(rs.tr(S**k)).variance)


@case("variance in haar, iid_matrix and bernoulli_matrix", "terms", 1)
def other_moments(count: int) -> Job:
    U, X, B = rs.haar("U", p), rs.iid_matrix("X", p, n, kurtosis=t), rs.bernoulli_matrix("B", p, n, "1/3")
    fixed = [rs.symmetric(f"A{k}", p) for k in range(count)]
    return lambda: [rs.variance(sum(rs.tr(F * M) for F in fixed)) for M in (U * C * U.T, X * X.T, B * B.T)]


case("expand_in_size of Var log det S", "order", 1)(
    lambda order: partial(rs.expand_in_size, rs.variance(rs.logdet(S)), n, {p: t * n}, order)
)


@case("spectrum of a free sum: support and density", "p", 30)
def free_sum(size: int) -> Job:
    U, values = rs.haar("U", p), {A: np.linspace(0, 1, size) ** 2, C: np.resize([1, 4, 5], size)}

    def job() -> object:
        law = rs.spectrum(A + U * C * U.T, values)
        return law.support(), law.density(np.linspace(0, 7, 100))

    return job


@case("hadamard: equivalent of a resolvent's trace, evaluated", "p", 100)
def profile_equivalent(size: int) -> Job:
    trace = rs.tr((PROFILED * PROFILED.T / n + I).inv()) / p
    values = profile(size)
    return lambda: rs.evaluate(rs.equivalent(trace), values)


@case("hadamard: support and density", "p", 30)
def profile_spectrum(size: int) -> Job:
    def job() -> object:
        law = rs.spectrum(PROFILED * PROFILED.T / n, profile(size))
        return law.support(), law.density(np.linspace(0.1, 5, 50))

    return job


@case("hadamard: a spike and its overlap", "p", 30)
def profile_spikes(size: int) -> Job:
    Y, values = mu * j.T + PROFILED, profile(size)

    def job() -> object:
        found = rs.spikes(Y * Y.T / n)
        return rs.evaluate([found.location(), found.overlap(mu)], values)

    return job


@case("hadamard: fluctuations of a log det", "p", 30)
def profile_fluctuations(size: int) -> Job:
    information, values = rs.logdet(PROFILED * PROFILED.T / n + I), profile(size)
    return lambda: rs.evaluate(rs.fluctuations(information), values)


@case("hadamard: fluctuations of a spike and of its overlap", "p", 30)
def profile_spike_fluctuations(size: int) -> Job:
    Y, values = mu * j.T + PROFILED, profile(size)

    def job() -> object:
        found = rs.spikes(Y * Y.T / n)
        return rs.evaluate(rs.fluctuations([found.location(), found.overlap(mu)]).variance, values)

    return job


@case("bernoulli_matrix and diagonal_part: the spikes of a graph", "p", 40)
def graph(size: int) -> Job:
    G, weights = rs.bernoulli_matrix("G", p, p, A, symmetric=True), np.linspace(0.4, 0.9, size)
    values = {A: np.outer(weights, weights)}
    return lambda: rs.evaluate(rs.spikes((G - rs.diagonal_part(G)) / sp.sqrt(p)).location(), values)


@case("entrywise and mean_over: the risk of random features", "p", 50)
def random_features(size: int) -> Job:
    N = sp.Symbol("N", positive=True, integer=True)
    weights, x = rs.gaussian_matrix("F", N, p) / sp.sqrt(p), rs.gaussian("x", 0, C)
    X = rs.sqrt(C) * Z
    F = rs.entrywise("tanh", weights * X)
    readout = (F * F.T / n + lam * sp.Identity(N)).inv() * F * X.T * mu / n
    risk = rs.mean_over((rs.dot(readout, rs.entrywise("tanh", weights * x)) - rs.dot(mu, x)) ** 2, x)
    values = {C: np.linspace(0.5, 2, size), mu: np.full(size, size**-0.5), N: 3 * size, n: 2 * size, lam: 0.1}
    return lambda: rs.evaluate(rs.equivalent(risk), values)


@case("squared_distances and cosines: the top eigenvalue of each kernel matrix", "p", 50)
def kernel_matrices(size: int) -> Job:
    X, centring = mu * j.T + rs.sqrt(C) * Z, sp.Identity(n) - rs.ones(n) * rs.ones(n).T / n
    kernels = rs.entrywise("1/(1 + t)", rs.squared_distances(X) / p), rs.entrywise("exp(t)", rs.cosines(X))
    values = {C: np.linspace(1, 2, size), mu: np.full(size, 3 / size**0.5), j: np.resize([1, -1], 2 * size)}
    return lambda: [rs.evaluate(rs.spikes(centring * K * centring).location(), values) for K in kernels]


def spread(size: int) -> dict:
    return {C: np.linspace(0.5, 3, size), A: np.linspace(2, 1, size), n: 3 * size}


@case("matrix_function: tr A f(S)", "p", 100)
def one_function(size: int) -> Job:
    trace = rs.tr(A * rs.matrix_function(lambda s: sp.log(1 + s) / (2 + s), S)) / p
    return lambda: rs.evaluate(rs.equivalent(trace), spread(size))


@case("matrix_function: tr A f(S) C g(S)", "p", 100)
def two_functions(size: int) -> Job:
    return lambda: rs.evaluate(rs.equivalent(rs.tr(A * sp.exp(-S) * C * rs.sqrt(S)) / p), spread(size))


@case("solution: a fixed point and its derivative, on 20 points", "p", 300)
def fixed_point(size: int) -> Job:
    def job() -> object:
        root = rs.solution("k", lambda k: k - lam - k * rs.tr(C * (C + k * A).inv()) / n, between=(0, sp.oo))
        return rs.evaluate([root, root.diff(lam)], spread(size) | {lam: np.geomspace(0.01, 10, 20)})

    return job


@case("Equivalent: fixed_point, subs, rename and steps", "p", 100)
def restated(size: int) -> Job:
    def job() -> object:
        limit = rs.equivalent(rs.tr(Q * A) / p)
        return limit.fixed_point(spread(size) | {lam: 1}), str(limit.subs({C: I})), limit.rename(delta="m").steps

    return job


@case("optimum of an equivalent", "p", 100)
def optimum(size: int) -> Job:
    return lambda: rs.optimum(rs.equivalent(rs.tr(Q * A * Q * C) / p) + lam, lam, spread(size)).steps


@case("fluctuations: bias, variance and law of tr QA and log det", "p", 100)
def fluctuations(size: int) -> Job:
    def job() -> object:
        found, values = rs.fluctuations([rs.tr(Q * A), rs.logdet(S + I)]), spread(size) | {lam: 0.3}
        return (
            rs.evaluate([found.centre, found.bias, found.mean, found.variance], values),
            found.law(values),
            found.steps,
        )

    return job


@case("fluctuations of tr log(1 + S^2), dense", "p", 20)
def function_fluctuations(size: int) -> Job:
    trace = rs.tr(rs.matrix_function(lambda s: sp.log(1 + s**2), S))
    return lambda: rs.evaluate(rs.fluctuations(trace), {C: correlated(size), n: 3 * size})


def every_method(law: rs.TracyWidom | rs.ExactLaw, points: int) -> object:
    levels = np.linspace(0.01, 0.99, points)
    x = law.ppf(levels)
    return law.cdf(x), law.sf(x), law.pdf(x), law.isf(1e-6), law.mean(), law.var(), law.steps, law.latex()


case("TracyWidom: every method", "points", 1000)(lambda count: lambda: every_method(rs.TracyWidom(1), count))
case("TracyWidom.sf", "digits", 10)(lambda digits: lambda: rs.TracyWidom(2).sf(1, digits=digits))
case("largest_eigenvalue: every method", "p", 100)(
    lambda size: lambda: every_method(rs.largest_eigenvalue(S, spread(size)), 100)
)


@case("exact_law of Wilks' statistic: every method", "p", 5)
def exact_law(size: int) -> Job:
    wilks = sp.det(W) / sp.det(W + rs.wishart("H", 7, C))
    return lambda: every_method(rs.exact_law(wilks, {p: size, n: 5 * size}), 20)


HALVES = {C: "atoms([1, 4])", n: 3 * p}
case("Derivation.check_law, verified", "p", 3)(
    lambda size: checked("check_law", sp.det(S), {C: np.linspace(1, 2, size), n: 4 * size})
)
case("Derivation.check_fluctuations, verified", "", 0)(lambda _: checked("check_fluctuations", rs.logdet(S), HALVES))
case("Derivation.check_largest_eigenvalue, verified", "p", 10)(
    lambda size: checked("check_largest_eigenvalue", S, {p: size, n: 3 * size, C: 1}, tolerance=0.05)
)
