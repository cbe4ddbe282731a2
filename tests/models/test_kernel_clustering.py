import json

import numpy as np
import pytest
import sympy as sp
from typer.testing import CliRunner

import rmtsym as rs
from rmtsym.cli.main import app
from rmtsym.models.clustering import expansion as ex
from rmtsym.models.clustering import theory as th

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


def test_the_terms_follow_the_definition():
    f0, f1, f2, norms = ex.f0, ex.f1, ex.f2, ex.s_i * ex.s_j
    found = {name: ex.terms(entry, False).kept[norms] for name, entry in ex.ENTRIES.items()}
    assert found == {"centred": f2, "plain": f2 - f1**2 / f0, "laplacian": f2 - f1**2 / f0}
    inner = ex.terms(ex.ENTRIES["plain"], False, lambda x, z: rs.dot(x, z) / ex.p)
    assert inner.kept == {ex.g: f1, ex.g**2: f2 / 2}
    assert ex.terms(ex.K / (ex.d_i * ex.d_j), False).kept[ex.g] == -2 * f1 / f0**2


@pytest.mark.parametrize(
    ("name", "top", "tolerance"), [("centred", 0, 1e-9), ("plain", 1, 0.02), ("laplacian", 1, 1e-9)]
)
def test_the_entries_have_the_eigenvalues_of_the_algorithm(name, top, tolerance):
    points, f = np.random.default_rng(0).standard_normal((200, 200)), rs.quadratic_kernel(2, 2, -0.5, 0.75)
    K = rs.kernel_matrix(f, points)
    entry = sp.lambdify((ex.K, ex.d_i, ex.d_j, ex.d, ex.f0), ex.ENTRIES[name])
    found = np.linalg.eigvalsh(entry(K, K.mean(axis=1)[:, None], K.mean(axis=0), K.mean(), 2))[-1]
    unit = f(2) if name == "laplacian" else 1
    assert found == pytest.approx(unit * rs.kernel_eigenpairs(points, f, 2, name)[0][top], rel=tolerance)


def test_the_parts_add_up_to_the_signal_of_the_whole_kernel():
    g, f = rs.GaussianMixture(), rs.kernel("f")
    whole = rs.clustering_rates(g, lambda x, z: f(rs.dot(x - z, x - z) / g.p))
    values = th.coefficients(False, "centred").values
    parts = values[th.A] * rs.dot(g.mu, g.mu) / g.p + values[th.Q] * rs.tr(g.dC * g.dC) / g.p**2
    parts += values[th.F] * th.norm_moments().gap.xreplace({th.t: rs.tr(g.dC), th.p: g.p}) ** 2
    derivatives = {ex.f1: f.derivative(1)(whole.tau), ex.f2: f.derivative(2)(whole.tau)}
    assert sp.expand(whole.signal - g.n * parts.xreplace(derivatives)) == 0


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
    with pytest.raises(rs.NotComputable, match="unequal classes"):
        rs.KernelClustering((1, 0, 1), 1024, (800, 224), 100, equal_norms=True)
    with pytest.raises(rs.NotComputable, match="unequal classes"):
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
        ((1, 0, 1), {"square": 400}, "equal_norms"),
        ((1, 0, 1), {"square": 600, "equal_norms": True}, "beyond tr dC.2 = 512"),
        ("exp(-t)", {"square": 5000}, "no two covariances"),
        ("exp(-t)", {"trace": 512}, "do not gather"),
        ("t", {"mean_gap2": 4}, "positive"),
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
