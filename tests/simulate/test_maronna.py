import numpy as np
import pytest

import rmtsym as rs

WEIGHTS = {
    "2/(1+t)": lambda t: 2 / (1 + t),
    "1/t": lambda t: 1 / t,
    "min(1, 2/t)": lambda t: np.minimum(1, 2 / t),
    "1.01/(0.01+t)": lambda t: 1.01 / (0.01 + t),
    "11/(10+t)": lambda t: 11 / (10 + t),
    "t**(-1/2)": lambda t: t**-0.5,
}


in_both_fields = pytest.mark.parametrize("field", ["real", "complex"])


def draw(n, p, texture="1", seed=0, field="real"):
    return rs.elliptical_mixture(np.zeros(p), n, texture, seed=seed, field=field).data


def forms(data, scatter):
    return np.einsum("ij,ji->i", data.conj(), np.linalg.solve(scatter, data.T)).real / data.shape[1]


@pytest.mark.parametrize("weight", WEIGHTS)
@pytest.mark.parametrize("texture", ["1", "student(1)**2"])
@pytest.mark.parametrize(("n", "p"), [(160, 40), (5, 2), (4, 1), (33, 30), (500, 3), (400, 100)])
@in_both_fields
def test_the_scatter_solves_its_equation(weight, texture, n, p, field):
    data = draw(n, p, texture, field=field)
    fit = rs.maronna(data, weight)
    q = forms(data, fit.scatter)
    np.testing.assert_allclose(fit.forms, q, rtol=1e-8)
    np.testing.assert_allclose(fit.weights, WEIGHTS[weight](q), rtol=1e-8)
    np.testing.assert_allclose(
        (data.T * fit.weights) @ data.conj() / n, fit.scatter, atol=1e-12 * abs(fit.scatter).max()
    )
    assert np.array_equal(fit.scatter, fit.scatter.conj().T) and fit.scatter.dtype == data.dtype
    assert fit.residual <= 1e-10 and fit.iterations < 40


@in_both_fields
def test_the_residual_is_the_plain_one(field):
    data = draw(600, 150, "abs(student(1))", field=field)
    fit = rs.maronna(data)
    assert np.abs(fit.weights * (1 + forms(data, fit.scatter)) / 2 - 1).max() <= fit.residual + 1e-14


def test_a_small_step_is_not_convergence():
    data = 3 * np.random.default_rng(0).standard_normal((80, 20))
    scatter = np.eye(20)
    for _ in range(3000):
        scatter = (data.T * WEIGHTS["1.01/(0.01+t)"](forms(data, scatter))) @ data / 80
    np.testing.assert_allclose(rs.maronna(data, "1.01/(0.01+t)").scatter, scatter, atol=1e-7)


def test_a_constant_weight_gives_the_sample_covariance():
    data = draw(60, 10, "student(1)**2")
    data[0] *= 1e15
    fit = rs.maronna(data, "1")
    np.testing.assert_allclose(fit.scatter, data.T @ data / 60, rtol=1e-12)
    assert fit.forms.mean() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("unit", [1e-120, 1e-8, 1e8, 1e120])
@in_both_fields
def test_units_do_not_matter(unit, field):
    data = draw(100, 10, "student(1)**2", field=field)
    units = unit * np.logspace(-12, 12, 10)
    plain, scaled = rs.maronna(data), rs.maronna(data * units)
    np.testing.assert_allclose(scaled.scatter / np.outer(units, units), plain.scatter, atol=1e-9)
    np.testing.assert_allclose(rs.maronna(data * unit, "1/t").scatter, rs.maronna(data, "1/t").scatter, atol=1e-9)


@in_both_fields
def test_strong_correlation_does_not_matter(field):
    data = draw(100, 10, "abs(student(1))", field=field)
    left, right = (np.linalg.qr(draw(10, 10, seed=seed, field=field))[0] for seed in (1, 2))
    mixed = data @ (left * np.logspace(0, 6, 10)) @ right
    np.testing.assert_allclose(rs.maronna(mixed).weights, rs.maronna(data).weights, rtol=1e-8)


def test_tyler_has_trace_p_and_ignores_norms():
    data = draw(100, 10)
    fit = rs.maronna(data * np.logspace(-60, 60, 100)[:, None], "1/t")
    assert np.trace(fit.scatter) == pytest.approx(10)
    np.testing.assert_allclose(fit.scatter, rs.maronna(data, "1/t").scatter, atol=1e-9)


def test_the_phase_of_a_point_does_not_matter():
    data = draw(60, 6, "abs(student(1))")
    turned = data * np.exp(1j * np.arange(60))[:, None]
    np.testing.assert_allclose(rs.maronna(turned).scatter, rs.maronna(data).scatter, atol=1e-9)
    np.testing.assert_array_equal(rs.maronna(turned.astype(object)).scatter, rs.maronna(turned).scatter)


def test_tyler_estimates_a_hermitian_scatter_and_not_its_conjugate():
    scatter = np.array([[1.5, 0.3 + 0.6j], [0.3 - 0.6j, 0.5]])
    data = rs.elliptical_mixture([0, 0], 20_000, "student(1)**2", scatter, seed=0, field="complex").data
    np.testing.assert_allclose(rs.maronna(data, "1/t").scatter, scatter, atol=0.02)


@pytest.mark.parametrize("weight", WEIGHTS)
@pytest.mark.parametrize(("n", "p", "shrinkage"), [(30, 60, 0.6), (40, 40, 0.01), (90, 20, 0.3), (1, 4, 0.8)])
@in_both_fields
def test_the_shrunk_scatter_solves_its_equation(weight, n, p, shrinkage, field):
    data = draw(n, p, "student(1)**2", field=field) * np.logspace(-1, 1, p)
    fit = rs.maronna(data, weight, shrinkage=shrinkage)
    q = forms(data, fit.scatter)
    expected = (1 - shrinkage) * (data.T * WEIGHTS[weight](q)) @ data.conj() / n + shrinkage * np.eye(p)
    np.testing.assert_allclose(fit.forms, q, rtol=1e-7)
    np.testing.assert_allclose(fit.scatter, expected, atol=1e-7 * abs(expected).max())
    without = fit.scatter - (1 - shrinkage) * fit.weights[0] * np.outer(data[0], data[0].conj()) / n
    assert fit.leave_one_out[0] == pytest.approx(forms(data[:1], without)[0], rel=1e-5) and fit.iterations < 40


def test_shrunk_tyler_ignores_norms_and_needs_enough_shrinkage():
    data = draw(20, 50)
    fit = rs.maronna(data * np.logspace(-60, 60, 20)[:, None], "1/t", shrinkage=0.61)
    np.testing.assert_allclose(fit.scatter, rs.maronna(data, "1/t", shrinkage="61/100").scatter, atol=1e-7)
    assert np.trace(np.linalg.inv(fit.scatter)) == pytest.approx(50)
    with pytest.raises(rs.InputError, match=r"must exceed .* = 0\.6,"):
        rs.maronna(data, "1/t", shrinkage=0.6)


def test_shrinkage_takes_zero_rows_and_columns():
    data = draw(12, 20)
    data[:9], data[:, 0] = 0, 0
    fit = rs.maronna(data, shrinkage=0.5)
    np.testing.assert_allclose(fit.weights, 2 / (1 + forms(data, fit.scatter)), rtol=1e-9)


def test_leave_one_out_forms():
    data = draw(40, 10, "abs(student(1))")
    fit = rs.maronna(data)
    without = fit.scatter - fit.weights[0] * np.outer(data[0], data[0]) / 40
    assert fit.leave_one_out[0] == pytest.approx(forms(data[:1], without)[0])


def test_zero_rows_count_in_n():
    data = draw(60, 5)
    data[:10] = 0
    fit = rs.maronna(data)
    np.testing.assert_allclose(fit.scatter, (data.T * 2 / (1 + forms(data, fit.scatter))) @ data / 60, atol=1e-9)


def spoiled(rows, columns, value):
    data = draw(40, 4)
    data[rows, columns] = value
    return data


@pytest.mark.parametrize(
    ("data", "weight", "cause"),
    [
        (spoiled(3, 1, np.nan), "1/t", r"\[3, 1\] is NaN"),
        (spoiled(3, 1, np.inf), "1/t", "infinite"),
        (draw(4, 4), "1/t", "n > p"),
        (np.ones(5), "1/t", "matrix"),
        ([[1, 2], [3]], "1/t", "rectangular"),
        (draw(9, 2) + complex(0, np.inf), "1/t", "infinite"),
        (draw(40, 3, field="complex") @ draw(3, 4, field="complex"), "1/t", "rank deficient"),
        (spoiled(slice(15), slice(None), [1, 2, 3, 4]) * np.exp(1j * np.arange(40))[:, None], "1/t", "subspace"),
        (draw(40, 3) @ draw(3, 4), "2/(1+t)", "rank deficient"),
        (spoiled(slice(None), 2, 0), "1", "column 2 is zero"),
        (spoiled(7, slice(None), 0), "1/t", "row 7"),
        (spoiled(slice(25), slice(None), 0), "2/(1+t)", "25 of the 40 rows"),
        (spoiled(slice(15), slice(None), [1, 2, 3, 4]), "1/t", "subspace"),
        (spoiled(slice(10), slice(None), [1, 2, 3, 4]), "1/t", "subspace"),
        (spoiled(slice(38), 0, 0), "2/(1+t)", "subspace"),
        (spoiled(slice(38), 0, 0) @ draw(4, 4), "2/(1+t)", "subspace"),
        (draw(40, 4), "1/(1+t)", "sup phi"),
        (draw(40, 4), "t", "non-increasing"),
        (draw(40, 4) * 1e200, "2/(1+t)", "Rescale"),
    ],
)
def test_refusals(data, weight, cause):
    with pytest.raises(rs.RmtsymError, match=cause):
        rs.maronna(data, weight)


@pytest.mark.parametrize("n, p", [(128, 32), (34, 32), (300, 3)])
def test_newtons_method_for_tyler_finds_what_the_general_iteration_finds(n, p):
    data = rs.elliptical_mixture(np.zeros(p), n, "student(1)**2", np.geomspace(1, 1e3, p), seed=n).data
    fit, general = rs.maronna(data, "1/t"), rs.maronna(data.astype(complex), "1/t")
    assert fit.iterations < general.iterations
    assert fit.weights == pytest.approx(general.weights, rel=1e-7)
    assert fit.forms == pytest.approx(np.vecdot(data, np.linalg.solve(fit.scatter, data.T).T) / p, rel=1e-9)
