import json
import pickle
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from scipy import linalg, optimize, special, stats

import rmtsym as rs

R, K = sp.Rational, rs.RobustKernel
PAPER = "2/(1+t)", "abs(student(1))", "1/4"
VALUES = Path(__file__).parents[3] / "shared" / "maths" / "robust-kernel-values.json"


def right(found, truth, digits):
    """Whether `found` shows `digits` digits, and is `truth` rounded to them."""
    unit = R(10) ** (found.decimal.adjusted() - digits + 1)
    return found.digits == digits and abs(R(str(found)) - sp.N(truth, digits + 20)) <= R(501, 1000) * unit


def quantities(model, strength, digits=None):
    return {
        **{name: getattr(model, name)(digits) for name in ("gamma", "edge", "threshold")},
        **{name: getattr(model, name)(strength, digits) for name in ("spike", "alignment", "error")},
    }


@pytest.mark.skipif(not VALUES.exists(), reason="the reference values are not here")
@pytest.mark.parametrize("index", range(4))
def test_reference_values(index):
    case = json.loads(VALUES.read_text())[index]
    found = quantities(K(case["weight"], case["texture"], case["ratio"]), case["strength"], 50)
    assert [name for name, value in case["values"].items() if not right(found[name], R(value), 50)] == []


def test_the_papers_setting():
    assert str(K(*PAPER).threshold(50)) == "0.95244627439359464730902395185123775624082694354213"


def test_formulas_have_their_known_forms():
    T = K(*PAPER).theory
    E, b, v, N, m = T.E, T.b, T.v, T.N, T.m
    assert T.x.definition == -1 / m + E(b / N) and T.slope.definition == 1 / m**2 - T.c * E(b**2 / N**2)
    assert T.h.definition == m * E(v / N) and T.r.definition == -m * T.slope / T.x
    assert T.alignment == T.r * E(sp.sqrt(v) / N) ** 2 / E(v / N**2)
    assert T.alignment_limit == E(sp.sqrt(v)) ** 2 / E(v) and T.snr_limit == T.l
    assert T.entry == sp.sqrt(v) / N * (T.A * T.j + T.B * sp.sqrt(T.tau) * T.Z) and T.weights.limit == T.gamma * T.tau
    assert 1 / T.x == T.B2


@pytest.mark.parametrize("scatter", [None, [1, 3]])
def test_the_steps_hold_the_determinant_of_several_classes(scatter):
    steps = K(*PAPER, scatter).classes([[3, 0], [0, 3]]).steps
    assert {step.label for step in steps} == {"assumed", "derived"} and "M.T*R*M*J.T*J" in str(steps)


def test_several_classes_agree_with_the_general_engine():
    p, n, k = sp.symbols("p n k", positive=True, integer=True)
    C, M, J = rs.covariance("C", p), rs.matrix("M", p, k), rs.matrix("J", n, k)
    D = rs.diagonal("tau", n, "uniform(0, 1)")
    X = M * J.T + rs.sqrt(C) * rs.gaussian_matrix("W", p, n) * rs.sqrt(D)
    means, sizes = np.array([[6.0, 2], [-6, 4], [0, -5]]), [2, 2, 4]
    values = {C: np.diag([1.0, 3]), M: means.T, J: np.repeat(np.eye(3), sizes, axis=0)}
    found = rs.evaluate(rs.spikes(X * D.apply(lambda tau: 1 / (1 + tau)) * X.T / n), values)
    expected = K("1/(1+tau)", "uniform(0, 1)", "1/4", scatter=[1, 3]).classes(means, sizes).spikes
    assert [spike.location for spike in found] == pytest.approx([float(spike) for spike in expected], rel=1e-10)


def by_scipy(u, law, kinks, c, factor):
    """Everything in doubles, by bisection and Gauss's rule on the law's quantiles."""
    abscissae, lengths = np.polynomial.legendre.leggauss(12)

    def tabulate(gamma):
        corners = [s / (1 - c * s * u(s)) / gamma for s in kinks]
        edges = np.unique(np.clip([*np.arange(-60, 61), *(law.logcdf(corners) - law.logsf(corners))], -60, 60))
        y = (edges[:-1, None] + np.diff(edges)[:, None] * (abscissae + 1) / 2).ravel()
        w = (np.diff(edges)[:, None] * lengths / 2).ravel() * special.expit(y) * special.expit(-y)
        tau = np.where(y < 0, law.ppf(special.expit(y)), law.isf(special.expit(-y)))
        low, high = np.log(tau * gamma) - 200, np.log(tau * gamma)
        for _ in range(60):
            s = np.exp((low + high) / 2)
            above = s * (1 + c * tau * gamma * u(s)) > tau * gamma
            low, high = np.where(above, low, np.log(s)), np.where(above, np.log(s), high)
        return tau, w, u(s), s

    def imbalance(logarithm):
        _, w, v, s = tabulate(np.exp(logarithm))
        return w @ (v * s) - 1

    centre = -np.log(law.median())
    gamma = np.exp(optimize.brentq(imbalance, centre - 9, centre + 9, xtol=1e-14))
    tau, w, v, _ = tabulate(gamma)
    b = tau * v

    def mean(f, m, power=1):
        return w @ (f / (1 + c * m * b) ** power)

    pole = -1 / (c * b.max())
    edge = pole * optimize.brentq(lambda k: 1 - c * (k * pole) ** 2 * mean(b**2, k * pole, 2), 0, 1 - 1e-12, xtol=1e-15)
    strength = -factor / (edge * mean(v, edge))
    m = edge * optimize.brentq(lambda k: 1 + strength * k * edge * mean(v, k * edge), 0, 1, xtol=1e-15)
    x = mean(b, m) - 1 / m
    r = (c * m * mean(b**2, m, 2) - 1 / m) / x
    A2, B2 = r / mean(v, m, 2), (1 - r) / mean(b, m, 2)
    error = w @ stats.norm.sf(np.sqrt(A2 / B2 / tau))
    return strength, [gamma, mean(b, edge) - 1 / edge, strength / factor, x, A2 * mean(v**0.5, m) ** 2, error]


@pytest.mark.parametrize(
    ("weight", "u", "kinks", "texture", "law", "ratio", "factor"),
    [
        ("2*(1-exp(-t))/t", lambda s: -2 * np.expm1(-s) / s, [], "pareto(1.5)", stats.pareto(1.5), 0.3, 2),
        ("2/(1+t^1.5)^(2/3)", lambda s: 2 / (1 + s**1.5) ** (2 / 3), [], "lognormal(0, 4)", stats.lognorm(4),
         1e-6, 1.01),
        ("min(3, 2/sqrt(t), 2.5/t)", lambda s: np.minimum(3, np.minimum(2 / s**0.5, 2.5 / s)), [4 / 9, 25 / 16],
         "1e-20*exponential(1)", stats.expon(scale=1e-20), 0.25, 1.5),
        ("min(t^-0.25, 1.7/t)", lambda s: np.minimum(s**-0.25, 1.7 / s), [1.7 ** (4 / 3)], "gamma(2, 5)",
         stats.gamma(2, scale=5), 0.1, 3),
        ("2*log(1+t)/t", lambda s: 2 * np.log1p(s) / s, [], "uniform(0, 2)", stats.uniform(0, 2), 0.999, 10),
        ("1.001/(0.001+t)", lambda s: 1.001 / (0.001 + s), [], "lognormal(30, 0.01)",
         stats.lognorm(0.01, scale=np.exp(30)), 0.5, 1.001),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)  # fmt: skip
def test_against_an_independent_computation(weight, u, kinks, texture, law, ratio, factor):
    strength, expected = by_scipy(u, law, kinks, ratio, factor)
    model = K(weight, texture, ratio)
    assert [float(value) for value in quantities(model, strength).values()] == pytest.approx(expected, rel=1e-9, abs=0)
    swept = [getattr(model, name)([strength])[0] for name in ("spike", "alignment", "error")]
    assert swept == pytest.approx(expected[3:], rel=1e-9, abs=0)


@pytest.mark.parametrize("digits", [1, 15, 1000])
def test_without_weights_or_textures(digits):
    c, l = R(1, 10), R(17, 7)
    found = quantities(K(1, 1, 0.1), l, digits)
    truths = [1 / (1 - c), (1 + sp.sqrt(c)) ** 2, sp.sqrt(c), (1 + l) * (1 + c / l), (1 - c / l**2) / (1 + 1 / l)]
    assert all(right(value, truth, digits) for value, truth in zip(found.values(), truths, strict=False))


def test_tyler_to_two_hundred_digits():
    # For gamma(3/2, 1), the mean of 1/tau is 2 and that of 1/sqrt(tau) is 2/sqrt(pi).
    model, c, L = K("1/t", "gamma(3/2, 1)", "1/4"), R(1, 4), R(6)
    assert right(model.threshold(200), sp.sqrt(c) / 2, 200)
    assert right(model.alignment(3, 200), (1 - c / L**2) / (1 + 1 / L) * 2 / sp.pi, 200)
    assert right(model.alignment_limit(30), 2 / sp.pi, 30)
    assert right(K("1/t", "gamma(1.001, 1)", "1/4").threshold(20), R(1, 2000), 20)


def test_tyler_with_no_mean():
    found = quantities(K("1/t", *PAPER[1:]), 8)
    assert [found[name] for name in ("threshold", "spike", "alignment")] == [0, np.inf, 0]
    error = mp.quad(lambda t: mp.erfc(2 / mp.sqrt(t)) / (mp.pi * (1 + t**2)), [0, 1, 10, mp.inf])
    assert float(found["error"]) == pytest.approx(float(error), rel=1e-8)


@pytest.mark.parametrize("weight", ["1", "4/(3+t)", "5/(4+t)"])
def test_an_unbounded_spectrum(weight):
    model = K(weight, *PAPER[1:])
    found = quantities(model, 8, 5)
    assert list(map(str, found.values()))[1:] == ["inf", "inf", "inf", "0", "0.50000"]
    tau = np.exp(np.arange(-40, 40, 0.1))
    psi = tau * float(model.gamma()) * model.weights(tau)
    assert np.average(psi / (1 + psi / 4), weights=tau / (1 + tau**2)) == pytest.approx(1, rel=1e-12)


@pytest.mark.parametrize(
    "texture", ["exponential(1)", "lognormal(0, 1)", "pareto(3)", "invgamma(3, 1)", "21*beta(1, 20)"]
)
def test_the_edge_at_the_pole(texture):
    model = K("3/(2+t)", texture, "1/4")
    threshold = R(str(model.threshold(25)))
    assert model.pole_distance() == 0
    assert model.alignment(threshold - R(1, 10**12)) == 0 and model.alignment(threshold + R(1, 10**12)) > 0.05


def test_a_narrow_unbounded_law_has_its_edge_at_the_pole():
    # From a direct mpmath quadrature, with sup b = 2/(gamma (1 - 2c)). A grid that cuts the tail off gives 2.6927.
    model = K("2/(1+t)", "pareto(50)", "0.39")
    assert (str(model.edge(20)), str(model.threshold(20))) == ("3.4511650356168899511", "1.8085163906977022646")


def test_a_root_next_to_the_pole():
    assert 1e-80 < K("3/(2+t)", "pareto(2)", "1/4").pole_distance(3) < 1e-77
    assert str(K("3/(2+t)", "21*beta(1, 20)", "1/4").edge(5)) == "2.1144"


def test_next_to_the_threshold():
    model, c = K(1, 1, "1/4"), R(1, 4)
    assert [str(value) for value in quantities(model, "1/2", 3).values()][3:] == ["2.25", "0", "0.500"]
    l = R(1, 2) + R(1, 10**60)
    assert right(model.alignment(l), (1 - c / l**2) / (1 + 1 / l), 15) and model.alignment(1 - l) == 0
    assert K(1, "1-1e-90", c).alignment("1/2") > 0


def test_a_huge_strength_and_a_tiny_error():
    model = K(*PAPER)
    assert model.alignment("1e40", 30) == model.alignment_limit(30)
    # With Tyler's weight and an exponential texture kappa = l, and the mean of Q is exp(-sqrt(2 l))/2.
    assert right(K("1/t", "exponential(1)", "1/4").error(2 * 10**6, 20), sp.exp(-2000) / 2, 20)


def test_a_change_of_units():
    plain, scaled = quantities(K(*PAPER), 8, 30), quantities(K(PAPER[0], "1e80*abs(student(1))", "1/4"), "8e80", 30)
    assert scaled["alignment"] == plain["alignment"]
    assert R(str(scaled["spike"])) == R(str(plain["spike"])) * 10**80


def test_equations_that_are_flat_to_rounding():
    # Half of the points give phi = 2 and half give 0, so gamma rests on terms of relative size 1e-30 or 1e-100.
    near, far = (K("2/(1+t)", f"atoms([1e-{k}, 1e{k}])", "1/4") for k in (30, 100))
    assert near.edge() == far.edge() and far.spike([0])[0] == pytest.approx(float(near.edge()))
    assert right(K("1/t", 1, "1-1e-60").gamma(), R(10) ** 60, 15) and right(K(1, 1, "1-1e-60").gamma(), R(10) ** 60, 15)
    critical = K("4/(3+t)", "atoms([1, 1e60], [0.9, 0.1])", "1/4")
    assert right(critical.edge(), R(str(critical.edge(100))), 15)
    assert 1e39 < K("(4-1e-40)/(3+t)", "exponential(1)", "1/4").edge() < 1e42


def test_many_strengths_at_once():
    model = K("3/(2+t)", "exponential(1)", "1/4")
    strengths = np.array([[0, 1], [float(model.threshold()) + 1e-9, 5]])
    for quantity in (model.spike, model.alignment, model.error):
        assert quantity(strengths) == pytest.approx(quantity(strengths, 15).astype(float), rel=1e-11)
    many = np.linspace(2, 9, 2500)
    assert model.spike(many)[[0, 1024, -1]] == pytest.approx(model.spike(many[[0, 1024, -1]]), rel=1e-13)


@pytest.mark.parametrize("scatter", [None, [1, 3]])
def test_an_array_keeps_its_digits_next_to_the_threshold_and_far_from_it(scatter):
    model = K("1/t", "gamma(2, 1)", "0.7", scatter)
    strengths = float(model.threshold()) * (1 + np.array([1e-6, 2e-4, 1e8]))
    for quantity in (model.alignment, model.snr):
        assert quantity(strengths) == pytest.approx(quantity(strengths, 15).astype(float), rel=1e-11, abs=0)


def test_weights_and_the_entry_law():
    textures = np.array([0, 0.5, 0.5, 3, 40])
    model = K("2/(1+t)", textures, "1/4")
    y, v = textures * float(model.gamma()), model.weights(textures)
    assert v == pytest.approx(2 / (1 + y / (1 + y * v / 4))) and np.mean(y * v / (1 + y * v / 4)) == pytest.approx(1)
    mean, deviation = model.entry_law(6, textures)
    assert np.mean(mean**2 + deviation**2) == pytest.approx(1)
    assert mean.mean() ** 2 == pytest.approx(float(model.alignment(6)))


def test_any_formula_at_the_spike():
    model = K(*PAPER)
    T = model.theory
    assert str(model.at_spike(T.r * T.E(sp.sqrt(T.v) / T.N) ** 2, 8, 4)) == "0.8523"
    with pytest.raises(rs.NotComputable, match="no spike"):
        model.at_spike(T.m, 0.5)


def test_three_classes_with_a_repeated_strength():
    model = K(*PAPER)
    found = model.classes(4 * np.eye(3), [500, 500, 1000], digits=30)
    assert found.strengths == (8, 4, 4) and found.multiplicities == (1, 2, 2)
    assert found.spikes == tuple(model.spike(l, 30) for l in (8, 4, 4))
    assert found.overlaps[1] == pytest.approx(float(model.alignment(4)) * np.diag([1, 1, 0]))
    assert model.classes([["sqrt(3)"], ["-sqrt(3)"]]).alignments == (model.alignment(3),)


@pytest.mark.parametrize(
    ("direction", "expected"),
    [(1, [7.083877, 4.601852, 7.962766, 0.669751]), (3, [7.083877, 1.895374, 10.101664, 0.553555])],
)
def test_a_general_scatter(direction, expected):
    found = quantities(K(*PAPER, scatter="atoms([1, 3])", direction=direction), 6, 40)
    assert [float(value) for value in found.values()][1:5] == pytest.approx(expected, abs=5e-7)
    # The same C and mean, turned through an angle.
    turn = sp.Matrix([[3, -4], [4, 3]]) / 5
    mean = sp.sqrt(6) * turn[:, direction // 2].T
    turned = K(*PAPER, scatter=turn * sp.diag(1, 3) * turn.T).classes(sp.Matrix([mean, -mean]), digits=40)
    assert (turned.spikes, turned.alignments) == ((found["spike"],), (found["alignment"],))


def test_the_identity_as_a_general_scatter():
    assert quantities(K(*PAPER, scatter=1), 8, 40) == quantities(K(*PAPER), 8, 40)


def test_a_large_dense_scatter_has_ten_digits():
    scatter = linalg.toeplitz(0.5 ** np.arange(40))
    model = K(*PAPER, scatter=scatter)
    assert model.edge() == K(*PAPER, scatter=linalg.eigvalsh(scatter)).edge(10)
    with pytest.raises(rs.NotComputable, match="at most 10 digits"):
        model.edge(20)
    assert model.alignment(10**6) == K(*PAPER, scatter=linalg.eigvalsh(scatter)).alignment(10**6, 10)


def test_direct_weights():
    tyler, direct = (K(weight, "gamma(3, 1)", "1/4") for weight in ("1/t", "7/tau"))
    assert direct.alignment(3, 30) == tyler.alignment(3, 30)
    # For the best weight the spike is E[1/tau] + c/l.
    assert right(K("1/(tau*(tau+3))", "gamma(3, 1)", "1/4").spike(3, 30), R(1, 2) + R(1, 12), 30)


@pytest.mark.parametrize(
    ("weight", "texture"),
    [
        PAPER[:2],
        ("min(1, 2/t)", "lognormal(0, 1)"),
        ("3/(2+t)", "21*beta(1, 20)"),
        ("max(0, 1-tau/3)", "exponential(1)"),
    ],
)
def test_the_density_agrees_with_the_real_branch(weight, texture):
    model = K(weight, texture, "1/4")
    assert str(model.support()[-1][1]) == str(model.edge())
    assert model.stieltjes(float(model.spike(5))) == pytest.approx(float(model.at_spike(model.theory.m, 5)), rel=1e-10)


def test_the_best_member_of_a_family():
    family = "(1+alpha)/(alpha+t)"
    assert str(rs.best_weight(family, *PAPER[1:], 5.56, digits=5).value) == "0.84515"
    assert str(rs.best_weight(family, "student(1)^2", "1/4", 8, digits=5).value) == "0.95412"
    exact = rs.best_weight("1/(tau*(tau+a))", "atoms([1, 5])", "1/4", "10/3", criterion="error", digits=40)
    assert right(exact.value, R(10, 3), 40)
    assert rs.best_weight(family, *PAPER[1:], 8, bounds=(0.1, 0.5), digits=3).value == 0.5
    with pytest.raises(rs.NotComputable, match="keeps improving"):
        rs.best_weight(family, "atoms([1, 5])", "1/4", criterion="threshold")


def test_the_phase_diagram():
    diagram = rs.phase_diagram("(1+a)/(a+t)", [1, 2.5, 3], [0.5, 5.56, 8], *PAPER[1:])
    assert diagram.alignments[:, 2] == pytest.approx([0.8119, 0.7101, 0], abs=5e-5) and diagram.alignments[1, 1] == 0
    assert diagram.thresholds[[0, 2]] == pytest.approx([0.952446274393595, np.inf], rel=1e-12)


def test_a_used_model_pickles():
    model = K(*PAPER, scatter=[1, 3], direction=[1, 1])
    assert model.alignment(6) == pickle.loads(pickle.dumps(model)).alignment(6)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: K(*PAPER[:2], 1), "between 0 and 1"),
        (lambda: K("1", "atoms([0, 1], [0.8, 0.2])", "1/4"), "must exceed the ratio"),
        (lambda: K("1-tau", *PAPER[1:]), "not negative"),
        (lambda: K(*PAPER).spike(-1), "negative"),
        (lambda: K(*PAPER).spike([[1], [2, 3]]), "rows of one length"),
        (lambda: K(*PAPER).spike([1, np.nan]), "finite"),
        (lambda: K(*PAPER).edge(10**6), "digits"),
        (lambda: K(*PAPER).spike(np.ones(2 * 10**6)), "at most 1,000,000 strengths"),
        (lambda: rs.phase_diagram("(1+a)/(a+t)", np.ones(10**5), np.ones(10**5), *PAPER[1:]), "at most 2,000 values"),
        (lambda: K(*PAPER, scatter=np.broadcast_to(1.0, (20_000, 20_000))), "at most 5000 rows"),
        (lambda: K(*PAPER, direction=1), "needs a scatter"),
        (lambda: K(*PAPER, scatter="atoms([1, 3])", direction=2), "not an eigenvalue"),
        (lambda: K(*PAPER, scatter=[[1, 2], [2, 1]]), "positive definite"),
        (lambda: K(*PAPER, scatter=[[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: K(*PAPER).classes(np.eye(2), [0.5, 0.6]), "sum to 1"),
        (lambda: K(*PAPER).classes([[1, 2], [3]]), "equal lengths"),
        (lambda: K(*PAPER, scatter="atoms([1, 3])").classes(np.eye(2)), "along"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(rs.InputError, match=cause):
        call()
