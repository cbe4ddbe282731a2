"""Engines read a node's ensemble: a new node of a known one needs no rule, and an unknown one is refused by name."""

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.core.ensembles import Columns, Diagonal, Ensemble, Gram
from rmtsym.core.law_input import as_law
from rmtsym.core.matrices import as_name
from rmtsym.core.variables import Variable

p, n = sp.symbols("p n", positive=True, integer=True)
C, M = rs.covariance("C", p), rs.matrix("M", p, n)
Z = rs.gaussian_matrix("Z", p, n)
SIGNED = "atoms([-1, 2], [0.25, 0.75])"


class Data(Variable):
    @property
    def ensemble(self):
        return Columns(*self.args[1:])


class Orthogonal(Ensemble):
    name, shape = "a Haar matrix", (p, p)


class Haar(Variable):
    ensemble = Orthogonal()


def test_a_new_node_of_a_known_ensemble_works_in_every_engine():
    X, twin = Data(as_name("X"), M, C), M + rs.sqrt(C) * Z
    assert rs.variance(rs.tr(X * X.T)) == rs.variance(rs.tr(twin * twin.T))
    values = {C: np.linspace(1, 2, 40), M: np.eye(40, 80) * 9}
    ours, theirs = (rs.tr((Y * Y.T / n + sp.Identity(p)).inv()) / p for Y in (X, twin))
    limit = rs.evaluate(rs.equivalent(ours), values)
    assert limit == pytest.approx(rs.evaluate(rs.equivalent(theirs), values), rel=1e-10)
    assert rs.draw(ours, values, 50, seed=0).mean() == pytest.approx(limit, rel=1 / 40)


@pytest.mark.parametrize(
    ("law", "known"),
    [
        (Gram(n, C / n), rs.wishart("X", n, C / n)),
        (Diagonal(p, as_law("gamma(2, 1)")), rs.diagonal("X", p, "gamma(2, 1)")),
    ],
)
def test_only_the_ensemble_of_a_node_counts(law, known):
    class Node(Variable):
        ensemble = law

    ours, theirs = (rs.tr((X + Z * Z.T / n).inv()) / p for X in (Node(as_name("X")), known))
    values = {C: np.linspace(1, 2, 10), p: 10, n: 20}
    assert rs.evaluate(rs.equivalent(ours), values) == pytest.approx(rs.evaluate(rs.equivalent(theirs), values))
    assert rs.draw(ours, values, 3, seed=0) == pytest.approx(rs.draw(theirs, values, 3, seed=0))


def test_the_inverse_of_a_new_node_is_that_of_a_wishart_matrix():
    X = Data(as_name("X"), sp.ZeroMatrix(p, n), C)
    assert rs.expectation(rs.tr((X * X.T).inv())) == rs.expectation(rs.tr(rs.wishart("W", n, C).inv()))
    # Its rows are not independent, so the other Gram matrix is no Wishart matrix.
    with pytest.raises(rs.NotComputable):
        rs.expectation(rs.tr((X.T * X).inv()))


U, v, g = Haar(as_name("U")), rs.vector("v", p), rs.GaussianMixture()
ENGINES = {
    "moments": lambda: rs.expectation(rs.tr(U * C * U.T * C)),
    "moments of an inverse": lambda: rs.expectation(rs.tr((U * C * U.T + C).inv())),
    "exact law": lambda: rs.QuadraticLaw(rs.dot(v, U * v), {v: np.ones(3)}),
    "equivalent": lambda: rs.equivalent(rs.tr(U * C * U.T * C) / p),
    "spectrum": lambda: rs.spectrum(U * C * U.T + C, {C: np.ones(3)}),
    "spikes": lambda: rs.spikes(U * C * U.T + v * v.T),
    "rates": lambda: rs.rates(rs.dot(g.x, U * g.mu)),
    "detection rates": lambda: rs.detection_rates(rs.dot(g.samples[0].mean, U * g.mu)),
    "clustering rates": lambda: rs.clustering_rates(g, lambda x, y: rs.dot(U * x, U * y) / p),
    "simulator": lambda: rs.draw(rs.tr(U * C), {C: np.ones(3)}),
}


@pytest.mark.parametrize("engine", ENGINES)
def test_an_ensemble_without_a_rule_is_refused_by_name(engine):
    with pytest.raises(rs.NotComputable, match="U, which is a Haar matrix"):
        ENGINES[engine]()


def test_a_formula_in_known_ensembles_needs_no_rule():
    square = rs.gaussian_matrix("Z", p, p)
    goe = rs.define("G", (square + square.T) / sp.sqrt(2 * p))
    assert sp.expand(rs.expectation(rs.tr(goe * goe))) == p + 1
    assert np.allclose(np.array(rs.spectrum(goe, {p: 30}).support(), float), [(-2, 2)])


@pytest.mark.parametrize("engine", [rs.expectation, rs.equivalent, lambda expr: rs.draw(expr, {C: np.ones(3)})])
def test_a_new_point_needs_its_class(engine):
    x = rs.new_point("x", (0, C), (0, 2 * C))
    with pytest.raises(rs.InputError, match="the class of x is not given"):
        engine(rs.dot(x, x) / p)


def test_a_sample_mean_is_a_gaussian_vector():
    sample = rs.sample("a", n, 0, sp.Identity(p))
    inverse = 1 / rs.dot(sample.mean, sample.mean)
    assert sp.cancel(rs.expectation(inverse, conditions=False) - n / (p - 2)) == 0
    with pytest.raises(rs.NotComputable):
        rs.expectation(inverse * sample.average(lambda point: rs.dot(point, point)))


def test_a_diagonal_is_positive_only_if_its_law_is():
    D = rs.diagonal("D", n, SIGNED)
    with pytest.raises(rs.InputError, match="positive semi-definite"):
        rs.sqrt(D)
    with pytest.raises(rs.NotComputable, match="logdet of a positive matrix"):
        rs.equivalent(rs.logdet(Z * D * Z.T / n + sp.Identity(p)) / p)
    assert rs.evaluate(rs.equivalent(rs.tr(D.apply(abs)) / n), {n: 100}) == pytest.approx(1.75)
    assert rs.evaluate(rs.equivalent(rs.tr(rs.sqrt(D.apply(lambda t: t**2))) / n), {n: 100}) == pytest.approx(1.75)
    with pytest.raises(rs.NotComputable, match="only if their law is discrete"):
        rs.diagonal("D", n, "normal(0, 1)")


def test_a_signed_diagonal_has_the_limits_of_a_fixed_one():
    D, T, v = rs.diagonal("D", n, SIGNED), rs.symmetric("T", n), rs.vector("v", p)
    sizes = {p: 100, n: 200}
    fixed = sizes | {T: np.repeat([-1.0, 2.0], [50, 150])}
    ours, theirs = Z * D * Z.T / n, Z * T * Z.T / n
    traces = [rs.tr((S + 3 * sp.Identity(p)).inv()) / p for S in (ours, theirs)]
    limit = rs.evaluate(rs.equivalent(traces[0]), sizes)
    assert limit == pytest.approx(rs.evaluate(rs.equivalent(traces[1]), fixed), rel=1e-10)
    assert rs.draw(traces[0], sizes, 30, seed=0).mean() == pytest.approx(limit, rel=1 / 100)
    pairs, spike = ((ours, sizes), (theirs, fixed)), {v: np.full(100, 0.3)}
    assert np.allclose(*(np.array(rs.spectrum(S, given).support(), float) for S, given in pairs))
    places = [rs.evaluate(rs.spikes(S + v * v.T).location(), given | spike) for S, given in pairs]
    assert places[0] == pytest.approx(places[1], rel=1e-9)
    # The negative entries put eigenvalues at -0.2.
    with pytest.raises(rs.NotComputable):
        rs.evaluate(rs.equivalent(rs.tr((ours + sp.Identity(p) / 5).inv()) / p), sizes)
