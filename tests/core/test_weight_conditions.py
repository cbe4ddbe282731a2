"""The conditions on a weight are shown everywhere, not sampled."""

import mpmath as mp
import pytest

import rmtsym as rs
from rmtsym.core.weights import as_weight


@pytest.mark.parametrize(
    ("added", "cause"),
    [
        ("exp(-1e8*(t - 1.2345)**2)", r"increasing near t = 1\.234"),
        ("-1e-5*exp(-1e12*(t - 0.3)**2)", "increasing near t = 0.3"),
        ("1e-33/((t - 7)^2 + 1e-22)", "increasing near t = 7"),
        ("1e3*max(0, 1e-9 - abs(t - 1.2345))", r"increasing near t = 1\.2345"),
        ("-1e-6*tanh(1e9*(t - 3))/(1 + t)", "decreasing near t = 3"),
        ("exp(-(t/1e150 - 1)^2*1e8)/1e140", r"increasing near t = 9\.99\d*e\+149"),
        ("1e-40/(t - 1.2345)^2", r"real and finite, but it is not near t = 1\.2345"),
        ("1e-30*sqrt((t - 1.2345)^2 - 1e-20)", "real and finite"),
        ("exp(-1e40*(t - 1.2345)**2)", r"near t = 1\.2345: it has too narrow a feature"),
    ],
)
def test_a_narrow_violation_is_refused(added, cause):
    with pytest.raises((rs.InputError, rs.NotComputable), match=cause):
        rs.RobustKernel(f"2/(1+t) + {added}", "exponential(1)", "1/4")


@pytest.mark.parametrize(
    "weight",
    [
        "2*(1 - exp(-t))/t",
        "4*(exp(-t) - 1 + t)/t^2",
        "2*(t - log(1 + t))/t^2",
        "2*tanh(sqrt(t))^2/t",
        "2*erf(sqrt(t))^2/t",
        "2*atan(t)/t",
        "4*(sqrt(1 + t) - 1)/t",
        "2/(1 + t^pi)^(1/pi)",
        "2/(1 + log(1 + exp(t - 1)))",
        "2/(1 + t) + exp(-exp(t))/100",
        "2/(1 + t) + 1e-30*exp(-1e8*(t - 1.2345)^2)",
    ],
)
def test_valid_weights_whose_terms_cancel_are_shown_to_be(weight):
    as_weight(weight).validate()


def test_kinks_that_are_close_together():
    places = [kink.place for kink in as_weight("min(1, sqrt(2/t), 2.00001/t)").kinks]
    assert places == pytest.approx([2, 2.00001**2 / 2], rel=1e-14)


def test_a_narrow_bump_in_a_direct_weight_counts():
    # The bump sets the supremum of b = tau v, which at this ratio holds the edge at the pole m = -1/(c sup b).
    model = rs.RobustKernel("1/(1+tau) + 50*max(0, 1 - 1e6*abs(tau - 1.2345))", "uniform(0, 2)", "1/4")
    top = 1.2345 * (50 + 1 / 2.2345)
    rest = mp.quad(lambda tau: 1 / ((1 + tau) / tau - 1 / top), [0, 2]) / 2
    assert float(model.edge(6)) == pytest.approx(top / 4 + rest, rel=1e-3)
    with pytest.raises(rs.InputError, match=r"not negative, but it is not at tau = 1\.23"):
        rs.RobustKernel("1/(1+tau) - exp(-1e8*(tau - 1.2345)**2)", "uniform(0, 2)", "1/4")


def test_a_direct_weight_need_only_be_defined_on_the_support():
    assert rs.RobustKernel("min(1, sqrt(2 - tau))", "uniform(0, 2)", "1/4").threshold(6) > 0


def test_a_parameter_may_be_called_lambda():
    best = rs.best_weight("(1+lambda)/(lambda+t)", "abs(student(1))", "1/4", 8, bounds=(0.5, 2), digits=4)
    assert str(best).startswith("lambda = 1.128") and r"\lambda" in best._repr_latex_()
    assert rs.phase_diagram("min(1, lambda/t)", [2], [3], 1, "1/4").alignments[0, 0] > 0.5
