import json

import numpy as np
import pytest
import sympy as sp
from typer.testing import CliRunner

import rmtsym as rs
from rmtsym.cli.main import app

SIZES = (512, 512)


@pytest.mark.parametrize(
    ("kernel", "p", "options", "expected"),
    [
        ("exp(-t/2)", 512, {"mean_gap2": 6}, (1.776, 2.085, 0.467)),
        ((1, -0.5, 1), 1024, {"mean_gap2": 6, "trace": 64}, (3, 4.335, 0.533)),
        ((1, 0, 1), 1024, {"square": 368.64, "equal_norms": True}, (5.657, 7.149, 0.759)),
        ((1, "-1/16", 1), 1024, {"mean_gap2": 4, "square": 256, "equal_norms": True}, (12.984, 13.708, 0.394)),
    ],
)
def test_known_limits(kernel, p, options, expected):
    model, unit = rs.KernelClustering(kernel, p, SIZES, **options), 32 if "equal_norms" in options else 1
    assert (unit * model.edge(), unit * model.spike(), model.alignment()) == pytest.approx(expected, abs=1e-3)


def test_the_plain_matrix_sees_less_of_the_traces():
    assert rs.KernelClustering((1, -0.5, 1), 1024, SIZES, 6, 64, matrix="plain").spike() == pytest.approx(
        3.854, abs=1e-3
    )


def test_the_laplacian_follows_the_plain_matrix():
    classes, f = rs.Mixture.near_identity(300, (150, 150), 0, 4 * 300**0.5), rs.quadratic_kernel(2, 1, -0.5, 0.75)
    draws = (np.vstack(classes.training(np.random.default_rng(seed))) for seed in range(12))
    found = np.mean([rs.kernel_eigenpairs(points, f, 2, "laplacian")[0][1] for points in draws]) - f(0) + f(2)
    model = rs.KernelClustering((1, -0.5, 0.75), 300, (150, 150), trace=4 * 300**0.5, matrix="laplacian")
    assert found == pytest.approx(model.spike(), rel=0.08)


def simulated(classes, f, runs, index=0, sign=1, **options):
    """The mean eigenvalue and alignment of the algorithm, at the upper end of `sign` times the matrix."""
    n1, n2 = classes.sizes
    v = np.repeat([n2, -n1], classes.sizes) / (n1 * n2 * (n1 + n2)) ** 0.5
    draws = (np.vstack(classes.training(np.random.default_rng(seed))) for seed in range(runs))
    pairs = (rs.kernel_eigenpairs(points, lambda t: sign * f(t), index + 1, **options) for points in draws)
    return np.mean([(sign * values[index], (v @ vectors[:, index]) ** 2) for values, vectors in pairs], axis=0)


def test_a_kernel_of_the_inner_product():
    found = simulated(rs.Mixture.near_identity(400, (150, 250), 12), np.exp, 12, inner=True)
    model = rs.KernelClustering("exp(t)", 400, (150, 250), 12, argument="inner")
    assert found == pytest.approx([model.spike() + np.e - 1, model.alignment()], rel=0.04)


def test_functions_define_the_argument_and_the_matrix():
    named = rs.KernelClustering("exp(-t/2)", 512, SIZES, 6)
    own = rs.KernelClustering(
        "exp(-t)", 512, SIZES, 6, argument=lambda x, z: rs.dot(x - z, x - z) / (2 * x.rows),
        matrix=lambda K, d_i, d_j, d: K / (d_i * d_j),
    )  # fmt: skip
    assert own.spike() == pytest.approx(np.e**2 * named.spike())


def test_a_rising_kernel_has_its_classes_at_the_least_eigenvalue():
    rising, falling = (rs.KernelClustering(f, 512, SIZES, 6, 40) for f in ("sqrt(t)", "-sqrt(t)"))
    assert (rising.end, falling.end) == ("least", "largest")
    assert str(rising.spike(25)) == f"-{falling.spike(25)}" and rising.alignment() == pytest.approx(falling.alignment())
    assert rising.edge() == pytest.approx(rising.spectrum().support()[0][0])
    assert rs.KernelClustering("t", 512, SIZES, 6, end="largest").alignment() == 0


def test_a_negative_curvature_puts_the_traces_below_the_bulk():
    f, trace = rs.quadratic_kernel(2, 1, -0.5, -0.75), 4 * 400**0.5
    found = simulated(rs.Mixture.near_identity(400, (100, 100), 0, trace), f, 12, sign=-1)
    model = rs.KernelClustering((1, -0.5, -0.75), 400, (100, 100), trace=trace)
    assert found == pytest.approx([model.spike() + f(0) - f(2), model.alignment()], rel=0.08)


def test_a_wigner_term_with_a_covariance_that_is_not_isotropic():
    p, square = 1200, 800
    levels, half = np.repeat([0.6, 1.4], p // 2), (square / p) ** 0.5 / 2 * (-1.0) ** np.arange(p)
    classes = rs.Mixture(np.zeros((2, p)), (levels + half, levels - half), (300, 300), equal_norm=True)
    f = rs.quadratic_kernel(2, 1, -0.03, 1)
    model = rs.KernelClustering((1, -0.03, 1), p, (300, 300), 0, 0, square, [0.6, 1.4], equal_norms=True)
    # At this p the alignment is still 3% below its limit, and one draw varies by 4%.
    assert simulated(classes, f, 60) - [f(0) - f(2), 0] == pytest.approx([model.spike(), model.alignment()], rel=0.04)


def test_on_raw_data_a_flat_kernel_puts_the_classes_second():
    p, sizes, f = 600, (600, 600), rs.quadratic_kernel(2, 1, 0, 1)
    model, classes = (
        rs.KernelClustering((1, 0, 1), p, sizes, square=540, approximate=True),
        rs.Mixture.near_identity(p, sizes, 0, 0, 0.9**0.5),
    )
    assert model.depends_on_norms and model.regime == 2
    assert simulated(classes, f, 4) - [2, 0] == pytest.approx([model.norm_spike(), 0], rel=0.05, abs=0.02)
    spike, alignment = simulated(classes, f, 4, 1) - [2, 0]
    assert spike == pytest.approx(model.spike(), rel=0.05)
    # This close to a bulk that follows the largest norm, the alignment varies much between samples.
    assert alignment == pytest.approx(model.alignment(), abs=0.15)
    with pytest.raises(rs.NotComputable, match="no limit"):
        model.spike(20)


def test_values_without_a_limit_are_refused_by_default():
    model = rs.KernelClustering((1, 0, 1), 600, (600, 600), square=540)
    for method in (model.edge, model.spike, model.alignment, model.threshold):
        with pytest.raises(rs.NotComputable, match="no limit"):
            method()
    assert "no limit" in repr(model) and model.latex()
    assert model.norm_spike() == pytest.approx(2 * 1200 * (600 + 540 / 4) / 600**2, rel=0.01)


def test_on_raw_data_a_flat_kernel_sees_the_traces_through_the_norms():
    model = rs.KernelClustering((1, 0, 1), 2**20, (2**19, 2**19), trace=2**11)
    assert model.alignment() == pytest.approx(1 / 3, rel=0.01)


def test_on_raw_data_the_edge_of_a_flat_kernel_grows_without_bound():
    edges = [
        p**0.5 * rs.KernelClustering((1, 0, 1), p, (p // 2, p // 2), approximate=True).edge() for p in (2**10, 2**30)
    ]
    assert edges[1] > 1.25 * edges[0]


def test_the_regime_follows_the_slope():
    regimes = [rs.KernelClustering((1, slope, 1), 1024, SIZES).regime for slope in (-0.5, -0.0625, 0)]
    assert regimes == [1, 3, 2]
    assert rs.KernelClustering((1, -0.0625, 1), 1024, SIZES, regime=1).edge() == pytest.approx(0.375)


def test_norms_that_do_not_vary_leave_a_signal_of_rank_one():
    traces = rs.KernelClustering((1, -0.5, 1), 1024, SIZES, trace=128, norm_variance=0)
    size = (128**2 + 2 * 16) / 4096
    assert traces.spike() == pytest.approx(size + size / (size - 1) - 1)


def test_a_trace_alone_is_lost_with_equal_norms_unless_it_changes_the_shape():
    def minimal(**options):
        g, f = rs.GaussianMixture(equal_norms=True, **options), rs.kernel("f", {1: None})
        return rs.clustering_rates(g, lambda x, z: f(rs.dot(x - z, x - z) / g.p)).minimal["trace_dC"]

    assert minimal(isotropic=True) is None and minimal().low == sp.Rational(3, 4)


def test_thresholds():
    weak = rs.KernelClustering("exp(-t/2)", 512, SIZES, 1.5)
    assert weak.alignment() == 0 and weak.spike() == pytest.approx(weak.edge())
    assert str(weak.threshold(digits=30)) == str(sp.sqrt(8).evalf(30))
    sphere = rs.KernelClustering((1, 0, 1), 1024, SIZES, square=92.16, equal_norms=True)
    assert sphere.alignment() == 0 and sphere.threshold("square") == pytest.approx(128 * 2**0.5)
    assert sphere.threshold("mean_gap2") == float("inf")


def test_a_threshold_beyond_the_formulas_is_refused():
    with pytest.raises(rs.NotComputable, match="threshold is beyond"):
        rs.KernelClustering("exp(-t/2)", 1024, SIZES).threshold("square")


def test_means_that_act_through_the_curvature_are_refused():
    with pytest.raises(rs.NotComputable, match="next terms"):
        rs.KernelClustering((1, 0, 1), 1024, (800, 224), 100, equal_norms=True).alignment()
    with pytest.raises(rs.NotComputable, match="next terms"):
        rs.KernelClustering((1, 0, 1), 1024, (800, 224), equal_norms=True).threshold()
    assert rs.KernelClustering("exp(-t/2)", 1024, (800, 224), 12, equal_norms=True).alignment() > 0


def test_a_square_of_order_p():
    p, kernel = 800, (1, -0.5, 1.5)
    model = rs.KernelClustering(kernel, p, (400, 400), square=3.6 * p)
    classes, f = rs.Mixture.near_identity(p, (400, 400), delta=3.6**0.5), rs.quadratic_kernel(2, *kernel)
    draws = (np.vstack(classes.training(np.random.default_rng(seed))) for seed in range(6))
    found = np.mean([rs.kernel_eigenpairs(points, f, 2)[0] for points in draws], axis=0) - f(0) + f(2)
    assert found == pytest.approx([model.norm_spike(), model.spike()], rel=0.05)


def test_the_norms_have_a_spike_of_their_own():
    # With A = 1 and n = p, the rank-one term has the size l = 2 f'', and its spike is at l + l/(l - 1).
    assert rs.KernelClustering((1, -0.5, 2), 1024, SIZES, 6).norm_spike() == pytest.approx(4 + 4 / 3 - 1)
    assert rs.KernelClustering("exp(-t/2)", 1024, SIZES, 6).norm_spike() is None


@pytest.mark.parametrize(
    ("kernel", "options", "cause"),
    [
        ((1, 0, 0), {"square": 400}, "both 0"),
        ((1, 0, 1), {"regime": 1}, "regime must be 2"),
        ((1, 0, 1), {"argument": "inner"}, "as a formula"),
        ("exp(-t)", {"argument": "angle"}, "one of distance"),
        ("exp(-t)", {"square": 5000}, "no two covariances"),
        ("exp(-t)", {"trace": 2048}, "no two covariances"),
        ((1, -1), {}, "three numbers"),
        ("exp(-t)", {"trace": 64, "square": 1}, "at least"),
    ],
)
def test_refusals(kernel, options, cause):
    with pytest.raises(rs.RmtsymError, match=cause):
        rs.KernelClustering(kernel, 1024, SIZES, **options)


def test_the_command():
    arguments = [
        "clustering",
        "--dimension",
        "512",
        "--sizes",
        "512,512",
        "--mean-gap2",
        "6",
        "--digits",
        "20",
        "--json",
    ]
    record = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
    assert record["alignment"] == "0.46666666666666666667"


@pytest.mark.parametrize(
    "kernel",
    [
        "(sqrt(1 - t^2) + (pi - acos(t))*t)/pi",
        lambda t: (sp.sqrt(1 - t**2) + (sp.pi - sp.acos(t)) * t) / sp.pi,
        0.5 * sp.sin(sp.Symbol("x")),
    ],
)
def test_a_kernel_with_trigonometric_functions(kernel):
    """f'(0) = 1/2, times the spike (1 + l)(1 + c/l) - 1 = 5 of the Gram matrix, where c = 3/2 and l = 3."""
    assert rs.KernelClustering(kernel, 400, (300, 300), 8, argument="cosine").spike() == pytest.approx(2.5)


@pytest.mark.parametrize(
    ("kernel", "options"),
    [
        ("max(0, 2.05 - t)", {}),
        ("tanh(30*t)", {"argument": "inner"}),
        ("exp(5*t)", {"argument": "inner"}),
        ("exp(-2*t)", {"matrix": "laplacian"}),
    ],
)
def test_a_kernel_that_is_too_steep_for_its_dimension(kernel, options):
    with pytest.raises(rs.NotComputable, match=r"next terms|no limit"):
        rs.KernelClustering(kernel, 400, (300, 300), 8, **options).spike()
    limit = rs.KernelClustering(kernel, 400, (300, 300), 8, regime=1, **options)
    large = rs.KernelClustering(kernel, 4 * 10**6, (3 * 10**6,) * 2, 8, **options)
    assert (limit.alignment(), large.alignment()) == pytest.approx((5 / 9, 5 / 9))


def test_the_diagonal_counts_in_the_law_of_the_bulk():
    model, rng = rs.KernelClustering("exp(2*t)", 400, (300, 300), argument="inner"), np.random.default_rng(0)
    points = rng.standard_normal((600, 400))
    centring = np.eye(600) - 1 / 600
    values = np.linalg.eigvalsh(centring @ np.exp(2 * points @ points.T / 400) @ centring)[1:] - np.exp(2) + 1
    first = rs.KernelClustering("exp(2*t)", 400, (300, 300), argument="inner", regime=1)
    chosen, without = (abs(each.spectrum().quantile(0.05) - np.quantile(values, 0.05)) for each in (model, first))
    assert chosen < without / 2


def test_a_corner_at_tau_is_named():
    with pytest.raises(rs.NotComputable, match="corner at t = 0"):
        rs.KernelClustering("max(t, 0)", 400, (300, 300), 8, argument="inner")
