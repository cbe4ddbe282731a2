"""The derived results of chapters 2 and 3 against the textbook's formulas, which are typed in here."""

from functools import cache

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import rmtsym as rs
from rmtsym.verify.targets import Script, find

c, ell = sp.symbols("c ell", positive=True)
x = sp.Symbol("x")
Z = 2.5 + 0.4j


@cache
def run(name):
    """The variables of one file of the gallery."""
    script = Script(find([f"gallery-{name}"])[0])
    with script.scope.entered():
        script.run()
    return script.module


def stated(name):
    """The right side of each equation of its proposition."""
    return {str(line.lhs): line.rhs for step in run(name).d.clauses[0].steps for line in step.formulas}


def fixed_point(step, start):
    for _ in range(400):
        start = (start + step(start)) / 2
    return start


def test_marchenko_pastur():
    file = run("marchenko-pastur")
    found = {key: value.subs(file.p, c * file.n) for key, value in stated("marchenko-pastur").items()}
    lower, upper = sp.symbols("E_- E_+")
    assert found["rho(x)"] == sp.sqrt((upper - x) * (x - lower)) / (2 * sp.pi * c * x)
    assert (found["E_-"], found["E_+"]) == ((1 - sp.sqrt(c)) ** 2, (1 + sp.sqrt(c)) ** 2)
    assert found["pi_0"] == sp.Max(0, 1 - 1 / c)


@pytest.mark.parametrize(("name", "variance"), [("semicircle", 1), ("masked-wigner", sp.Symbol("q", positive=True))])
def test_semicircles(name, variance):
    found = stated(name)
    density = found["rho(x)"].xreplace({sp.Symbol(edge): found[edge] for edge in ("E_-", "E_+")})
    assert sp.expand(density**2 - (4 * variance - x**2) / (2 * sp.pi * variance) ** 2) == 0


def test_a_separable_covariance_and_so_a_plain_one():
    file, rows, ratio = run("separable"), np.array([1, 8]), 0.25
    for columns in (np.array([1, 3]), np.array([1, 1])):

        def step(delta, columns=columns):
            means = ratio * np.mean(rows / (1 + delta[1] * rows)), np.mean(columns / (1 + delta[0] * columns))
            return -np.array(means) / Z

        expected = -np.mean(1 / (1 + fixed_point(step, np.array([1j, 1j]))[1] * rows)) / Z
        law = rs.spectrum(file.X * file.X.T / file.n, {file.C: rows, file.T: np.repeat(columns, 4)})
        assert law.stieltjes(Z) == pytest.approx(expected)
    assert run("support").law.at({"C": rows, "n": 8}).stieltjes(Z) == pytest.approx(expected)


def test_a_mixture():
    spectra, shares, ratio = np.array([[1, 1], [2, 4], [1, 9]]), np.array([1, 2, 3]) / 6, 1 / 6
    duals = fixed_point(
        lambda g: -1 / (Z - ratio * np.mean(spectra / (1 + shares * g @ spectra), axis=1)), np.full(3, 1j)
    )
    values = dict(zip(("C1", "C2", "C3", "n1", "n2", "n3"), (*spectra, 2, 4, 6), strict=True))
    expected = -np.mean(1 / (1 + shares * duals @ spectra)) / Z
    assert rs.spectrum(run("mixture").S, values).stieltjes(Z) == pytest.approx(expected)


def test_a_haar_sample_covariance():
    file, t, z = run("haar"), np.array([1, 3, 7, 7]), -1.5
    dual = fixed_point(lambda m: 1 / (-z + (2 + z * m) * np.mean(t / (1 + m * t))), 0.1)
    law = rs.spectrum(file.p * file.X * file.X.T / file.n, {file.C: t, file.n: 2})
    assert law.stieltjes(z) == pytest.approx(-np.mean(1 / (1 + dual * t)) / z)


def test_the_support_ends_where_the_inverse_of_the_dual_transform_turns():
    m = sp.Symbol("m")
    inverse = -1 / m + (1 / (1 + m) + 4 / (1 + 4 * m)) / 20
    turns = sp.Poly(sp.numer(sp.together(inverse.diff(m))), m).nroots()
    assert run("support").edges(3) == pytest.approx(sorted(float(inverse.subs(m, turn)) for turn in turns))


def test_the_overlap_of_eigenspaces_is_mestres_residue():
    # Of the upper eigenspace, 1/(4 - 1) - mu/(4 - mu) is lost, where mu is the lower root of c E[t/(t - mu)] = 1.
    file, mu = run("eigenspaces"), float(min(sp.solve((1 / (1 - x) + 4 / (4 - x)) / 20 - 1)))
    assert rs.evaluate(file.found.result, file.values(2, 3)) == pytest.approx(1 - (1 / 3 - mu / (4 - mu)))


def test_estimated_eigenvalues():
    assert list(stated("eigenvalue-estimates").values()) == list(sp.symbols("ell_1 ell_2", positive=True))


def test_spikes_and_the_weights_of_g_music():
    found, music = stated("spikes"), stated("g-music")
    spike, alignment = 1 + ell + c * (1 + ell) / ell, (1 - c / ell**2) / (1 + c / ell)
    for key, above, below in (("lambda_max", spike, (1 + sp.sqrt(c)) ** 2), ("zeta", alignment, 0)):
        (first, condition), (second, _) = found[key].args
        assert sp.cancel(first - above) == 0 and second == below and condition == (ell > sp.sqrt(c))
    assert sp.cancel(music["g"] * alignment) == 1
    assert music["ell"].subs(run("g-music").lam, spike).subs({ell: 3, c: 2}) == 3


def test_the_scale_of_tracy_widom_and_of_the_glrt():
    found, (p, n) = stated("tracy-widom"), (400, 1600)
    scale = c ** sp.Rational(-1, 6) * (1 + sp.sqrt(c)) ** sp.Rational(4, 3) * n ** (-2 / 3)
    assert found["E"] == (1 + sp.sqrt(c)) ** 2
    assert float(found["k"].subs(c, p / n)) ** (1 / 3) * p ** (-2 / 3) == pytest.approx(float(scale.subs(c, p / n)))
    top = rs.largest_eigenvalue(run("glrt").S, {"p": p, "n": n})
    assert top.scale == pytest.approx(float(scale.subs(c, p / n)), rel=2e-3)


def test_the_moments_of_lda():
    file, p = run("lda"), 2000
    spectra, gap = np.array([[1, 1], [1, 3]]), np.array([3, 0])
    g = fixed_point(lambda g: np.mean(spectra / (0.5 + 1 / (1 + g) @ spectra / 2), axis=1) / 2, np.ones(2))
    Q = 1 / (0.5 + 1 / (1 + g) @ spectra / 2)
    means = np.array([1, -1]) * (gap**2 @ Q) / 2 + g[1] - g[0]
    # Q C Q in the limit, for each class: the sample's own noise adds multiples of both covariances.
    traces = (spectra * Q**2) @ spectra.T / 4
    second = np.linalg.solve(np.eye(2) - traces / (2 * (1 + g) ** 2), spectra * Q**2)
    variances = second @ gap**2 + np.mean(second * spectra.sum(axis=0), axis=1)
    assert rs.evaluate(file.limit, file.values(p)) == pytest.approx([*means, *variances], rel=2e-3)


def test_the_robust_estimator_has_the_spectrum_of_a_weighted_sample():
    file, ratio = run("robust-scatter"), 0.25
    tau = stats.f(1, 3).ppf((np.arange(4000) + 0.5) / 4000)

    def psi(y):
        """y v(y) for u = 2/(1 + t), where s solves y = s/(1 - c s u(s))."""
        s = (half := (y * (1 - 2 * ratio) - 1) / 2) + np.sqrt(half**2 + y)
        return y * 2 / (1 + s)

    gamma = fixed_point(lambda g: g / np.mean(psi(g * tau) / (1 + ratio * psi(g * tau))), 1.0)
    b = psi(gamma * tau) / gamma
    m = fixed_point(lambda m: 1 / (np.mean(b / (1 + ratio * m * b)) - Z), 1j)
    assert file.law.stieltjes(Z) == pytest.approx(m, rel=1e-4)


def test_the_risk_of_the_robust_portfolio():
    t, ratio, rho = np.array([1, 5]), 0.5, 0.3
    delta = fixed_point(lambda delta: np.mean(t / ((1 - rho) * t / delta + rho)), 1.0)
    Q = 1 / ((1 - rho) * t / delta + rho)
    inflation = 1 / (1 - ratio * np.mean((t * Q) ** 2) * (1 - rho) ** 2 / delta**2)
    assert run("robust-portfolio").predicted(rho) == pytest.approx(inflation * np.mean(t * Q**2) / np.mean(Q) ** 2)
