"""certify=True: the intervals hold values found independently, are as tight as asked, and never rest on an estimate."""

import json
import math
import pickle
from dataclasses import dataclass
from decimal import Context, Decimal
from pathlib import Path

import mpmath
import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.core.errors import InputError, NotComputable
from rmtsym.core.mean import Mean
from rmtsym.models.robust.proofs.certifier import Certifier
from rmtsym.models.robust.proofs.proof import BranchEstimates
from rmtsym.numeric.digits import Digits
from rmtsym.numeric.enclosure.support import enclose_support, t, w

R = sp.Rational
VALUES = Path(__file__).parents[3] / "shared" / "maths" / "robust-kernel-values.json"
AT_SPIKE = ("spike", "alignment", "error")


def check(enclosure, truth, digits):
    assert isinstance(enclosure, rs.Enclosure) and truth in enclosure
    if enclosure.lower != enclosure.upper:
        assert enclosure.upper - enclosure.lower <= 2 * Decimal(10) ** (enclosure.upper.adjusted() + 1 - digits)


def value(model, name, strength, digits, certify=False):
    return getattr(model, name)(*[strength] * (name in AT_SPIKE), digits=digits, certify=certify)


def test_the_threshold_of_the_paper():
    model = rs.RobustKernel("2/(1+t)", "abs(student(1))", "1/4")
    threshold = model.threshold(30, certify=True)
    check(threshold, "0.9524462743935946473090239518512377562408", 30)
    assert pickle.loads(pickle.dumps(threshold)) == threshold and "change of sign" in str(threshold.steps)
    assert pickle.loads(pickle.dumps(model)).threshold(5, certify=True).ends() == ["0.95244", "0.95245"]


@pytest.mark.parametrize("index", range(4))
def test_values_computed_independently(index):
    if not VALUES.exists():
        pytest.skip("the reference values are not here")
    case = json.loads(VALUES.read_text())[index]
    model, digits = rs.RobustKernel(case["weight"], case["texture"], case["ratio"]), 50 if index == 3 else 20
    for name, truth in case["values"].items():
        check(value(model, name, case["strength"], digits, certify=True), truth, digits)


def test_marchenko_pastur():
    c, l, model = R(1, 10), R(3, 2), rs.RobustKernel("1", "1", "0.1")
    truths = {"gamma": 1 / (1 - c), "edge": (1 + sp.sqrt(c)) ** 2, "threshold": sp.sqrt(c)}
    truths |= {"spike": (1 + l) * (1 + c / l), "alignment": (1 - c / l**2) / (1 + 1 / l)}
    for name, truth in truths.items():
        check(value(model, name, l, 120, certify=True), truth, 120)


@pytest.mark.parametrize(
    ("texture", "moment"),
    [
        ("gamma(101/100, 2)", lambda k: 2**k * sp.gamma(R(101, 100) + k) / sp.gamma(R(101, 100))),
        ("lognormal(1, 2)", lambda k: sp.exp(k + 2 * k**2)),
        ("pareto(2)", lambda k: 2 / (2 - k)),
        ("uniform(0, 1)**(1/2)", lambda k: 2 / (2 + k)),
    ],
)
def test_tyler(texture, moment):
    c, l, model = R(1, 4), 8, rs.RobustKernel("1/t", texture, "1/4")
    mean, root = moment(R(-1)), moment(R(-1, 2))
    alignment = (1 - c / (l * mean) ** 2) / (1 + 1 / (l * mean)) * root**2 / mean
    for name, truth in {"gamma": R(4, 3), "edge": R(9, 4), "threshold": 1 / (2 * mean), "alignment": alignment}.items():
        check(value(model, name, l, 25, certify=True), str(sp.N(truth, 50)), 25)


@pytest.mark.parametrize(
    ("weight", "texture"),
    [
        ("3/(2+t)", "pareto(2)"),  # the root of x' is 1e-78 from the pole
        ("3/(2+t)", "21*beta(1, 20)"),  # the edge is at the pole, at the end of a bounded support
        ("3/(2+t)", "invgamma(3, 1)"),
        ("3/(2+t)", "gamma(10000, 1/10000)"),
        ("3/(2+t)", "beta(1/2, 1/2)"),
        ("min(1, sqrt(2)/t)", "2*abs(student(3))**(1/2)"),
        ("min(1, 2/t)", "atoms([0, 1, 5, 9])"),
        ("min(1, 4/t)", "uniform(1, 2)**-3"),  # the kink is the pole of g
        ("(1/2 + 2*t)/(t*(1+t))", "gamma(3/2, 1)"),  # unbounded weights
        ("1", "uniform(1, 2)"),
        ("1/(1+tau)", "exponential(2)"),
    ],
)
def test_every_family_and_boundary_holds_the_estimate(weight, texture):
    model = rs.RobustKernel(weight, texture, "1/4")
    for name in ("edge", "threshold", "spike", "alignment"):
        check(value(model, name, 12, 10, certify=True), value(model, name, 12, 16), 10)


def test_infinite_answers():
    for weight in ("1", "4/(3+t)", "min(1, 4/t)"):
        model = rs.RobustKernel(weight, "exponential(1)", "1/4")
        found = [value(model, name, 5, 8, certify=True).ends() for name in ("edge", "threshold", *AT_SPIKE)]
        assert found == [["inf", "inf"]] * 3 + [["0", "0"], ["0.5", "0.5"]]
        check(model.gamma(8, certify=True), model.gamma(14), 8)
    tyler = rs.RobustKernel("1/t", "abs(student(1))", "1/4")
    found = [float(value(tyler, name, 8, 8, certify=True)) for name in ("threshold", "spike", "alignment")]
    assert found == [0, math.inf, 0]
    check(tyler.edge(certify=True), R(9, 4), 15)


def test_below_at_and_just_above_the_threshold():
    model, l = rs.RobustKernel("1", "1", "1/4"), R(1, 2) + R(1, 10**40)
    for strength in (0, "0.49", "1/2"):
        check(model.spike(strength, certify=True), R(9, 4), 15)
    assert model.alignment("0.49", certify=True).ends() == ["0", "0"]
    tie = model.alignment("1/2", certify=True)
    assert tie.lower == 0 and tie.upper < 1e-15
    check(model.error("1/2", certify=True), R(1, 2), 15)
    check(model.alignment(l, certify=True), (1 - 1 / (4 * l**2)) / (1 + 1 / l), 15)
    assert [float(spike) for spike in model.spike([0.25, 2], certify=True)] == pytest.approx([2.25, 3.375])


@dataclass(frozen=True)
class Planted(BranchEstimates):
    """The estimates, with one of them off by a factor."""

    target: str
    factor: Decimal

    def gamma(self, digits):
        return self._spoilt(super().gamma(digits), "gamma")

    def position(self, strength, digits):
        return self._spoilt(super().position(strength, digits), "edge" if strength is None else "spike")

    def _spoilt(self, estimate, name):
        return Digits(Context(prec=400).multiply(estimate.decimal, self.factor)) if name == self.target else estimate


@pytest.mark.parametrize("factor", ["1.000000001", "0.999999999", "3", "-1", "NaN"])
@pytest.mark.parametrize("target", ["gamma", "edge", "spike"])
def test_a_wrong_estimate_is_never_certified(target, factor):
    branch = rs.RobustKernel("2/(1+t)", "atoms([1, 3, 7])", "1/4").evaluator.branch
    with pytest.raises(NotComputable, match="could not be certified"):
        Certifier(Planted(branch, target, Decimal(factor))).at("spike", R(8), 12)


def test_an_edge_wrongly_put_at_the_pole_is_never_certified():
    class AtPole(BranchEstimates):
        def position(self, strength, digits):
            return Digits("-4")

    branch = rs.RobustKernel("1", "1", "1/4").evaluator.branch
    with pytest.raises(NotComputable, match="could not be certified"):
        Certifier(AtPole(branch)).edge(12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("2/sqrt(1 + t^2)", "1", "1/4"), "not made of rational functions"),
        (("tau", "uniform(1, 2)", "1/4"), "non-increasing"),
        (("2/(1+t)", "1", "1/4", "atoms([1, 3])"), "scatter is the identity"),
    ],
)
def test_what_cannot_be_proved_is_refused(arguments, message):
    with pytest.raises(NotComputable, match=message):
        rs.RobustKernel(*arguments).threshold(certify=True)


def test_bad_input_is_refused():
    model = rs.RobustKernel("1", "1", "1/4")
    with pytest.raises(InputError, match="at most 200 digits"):
        model.edge(500, certify=True)
    with pytest.raises(InputError, match="cannot be negative"):
        model.spike(-1, certify=True)


def edges(law, digits):
    return [edge for interval in law.support(digits, certify=True) for edge in interval]


@pytest.mark.parametrize("c", [R(1, 10), R(1), R(4), 1 + R(1, 10**20), R(1, 10**12)])
def test_the_edges_of_marchenko_pastur(c):
    for edge, side in zip(edges(rs.SampleCovariance(3, c), 40), (-1, 1), strict=True):
        check(edge, 3 * (1 + side * sp.sqrt(c)) ** 2, 40)


@pytest.mark.parametrize(("values", "c"), [([1, 3, 7], R(1, 10)), ([1, 3, 7], R(1, 2)), ([0, 1, 30], R(2))])
def test_every_edge_of_atoms_is_a_real_root_of_a_polynomial(values, c):
    m = sp.Symbol("m")
    x = -1 / m + c * sum(value / (1 + value * m) for value in values) / len(values)
    truths = sorted(x.subs(m, root.evalf(60)) for root in sp.real_roots(sp.numer(sp.cancel(x.diff(m)))))
    for edge, truth in zip(edges(rs.SampleCovariance(f"atoms({values})", c), 30), truths, strict=True):
        check(edge, str(truth), 30)


def test_the_edges_of_continuous_populations():
    with mpmath.workdps(50):

        def x(w):
            return w + w * (w * mpmath.log((w - 1) / (w - 2)) - 1) / 4

        roots = [mpmath.findroot(lambda w: mpmath.diff(x, w), ends, "anderson") for ends in ((0.5, 0.9), (2.2, 2.6))]
        truths = [str(x(root)) for root in roots]
    for edge, truth in zip(edges(rs.SampleCovariance("uniform(1, 2)", "1/4"), 30), truths, strict=True):
        check(edge, truth, 30)
    # The edge at the pole is 1 + c E[t/(1 - t)].
    lower, upper = edges(rs.SampleCovariance("beta(1, 20)", "1/4"), 30)
    assert lower.ends() == ["0", "0"]
    check(upper, 1 + R(1, 4 * 19), 30)
    assert edges(rs.SampleCovariance("pareto(1/2)", "1/4"), 10)[1].ends() == ["inf", "inf"]
    assert rs.SampleCovariance(0, 1).support(certify=True) == []


@pytest.mark.parametrize(
    "law",
    [
        lambda: rs.SampleCovariance(np.random.default_rng(0).lognormal(size=200), "1/50"),
        lambda: rs.SampleCovariance("exponential(1)", 2),
        lambda: rs.RobustKernel("3/(2+t)", "exponential(1)", "1/4"),
        lambda: rs.RobustKernel("min(1, 2/t)", "atoms([0, 1, 50, 90])", "1/200"),
    ],
)
def test_supports_hold_their_estimates(law):
    law = law()
    for edge, estimate in zip(edges(law, 12), [end for pair in law.support(18) for end in pair], strict=True):
        check(edge, estimate, 12)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda roots: roots * 1.000000001,
        lambda roots: np.delete(roots.ravel(), [1, 2]),  # a gap is missed
        lambda roots: np.insert(roots.ravel(), 1, roots.ravel()[1:3]),  # or counted twice
    ],
)
def test_wrong_edges_are_never_certified(spoil):
    law = rs.SampleCovariance("atoms([1, 3, 7])", "1/10")
    x = w + Mean(t * w / (w - t), t) / 10
    assert len(enclose_support(x, law.population, law.edge_roots, 12)) == 3
    with pytest.raises(NotComputable, match="could not be certified"):
        enclose_support(x, law.population, lambda effort: spoil(law.edge_roots(effort)), 12)


def test_the_commands(rmtsym):
    options = "--weight", "1", "--texture", "1", "--ratio", "0.1", "--strength", "2", "--digits", "6", "--certify"
    found = json.loads(rmtsym("threshold", *options, "--json").stdout)["enclosures"]
    assert found["threshold"] == ["0.316227", "0.316228"] and {"gamma", "edge", "spike", "alignment"} <= set(found)
    found = json.loads(rmtsym("spectrum", "--ratio", "0.1", "--digits", "6", "--certify", "--json").stdout)
    assert found["enclosures"]["support"] == [[["0.467544", "0.467545"], ["1.73245", "1.73246"]]]
    run = rmtsym("threshold", "--weight", "2/sqrt(1+t^2)", "--texture", "1", "--ratio", "0.1", "--certify")
    assert (run.returncode, run.stdout) == (2, "") and "cannot be certified" in run.stderr
