"""rs.spectrum and rs.spikes on random expressions, against NumPy's eigenvalues, rs.equivalent and equal rewritings."""

import numpy as np
import pytest
import sympy as sp
from gate.grammar import Style
from gate.matrices import SIZE, Matrices, cases
from gate.outcomes import answer, run_gate

import rmtsym as rs

w = sp.Symbol("w")
# The terms of finite rank move at most this many eigenvalues.
RANK = 4


def eigenvalues(matrices):
    is_hermitian = np.allclose(matrices, matrices.mT.conj())
    return np.linalg.eigvalsh(matrices) if is_hermitian else np.linalg.eigvals(matrices)


def resolvent(matrix):
    return (matrix - w * sp.Identity(matrix.rows)).inv()


def check_spectrum(case):
    matrix, values = case.expression(case.matrix), case.values()
    law = rs.spectrum(matrix, values)
    support, atoms = law.support(), law.atoms()
    lowest, *_, highest = sorted([*np.ravel(support), *(place for place, _ in atoms)] * 2)
    width = highest - lowest
    grid = lowest + width * (np.arange(400) + 0.5) / 400
    levels, point = law.cdf(grid), law.quantile(0.6) + 0.2j * width
    transform = law.stieltjes(point)

    drawn = eigenvalues(case.drawn(2)[0])
    count = drawn.shape[1]
    assert (abs(drawn.imag) > 1e-3 * width).sum(axis=1).max() <= RANK, "the eigenvalues are not real"
    drawn = drawn.real
    blocks = np.array([*support, *((place, place) for place, _ in atoms)])
    distances = abs(drawn[..., None] - np.clip(drawn[..., None], *blocks.T)).min(axis=-1)
    assert (distances > 0.03 * width).sum(axis=1).max() <= RANK, "eigenvalues lie outside the support"
    for edge in np.ravel(support):
        # An edge may lie in a thin tail, so the nearest eigenvalue is near in mass if it is not near in place.
        nearest = drawn.flat[abs(drawn - edge).argmin()]
        assert abs(nearest - edge) < 0.03 * width or abs(law.cdf(nearest) - law.cdf(edge)) < 2 / count
    for place, mass in atoms:
        assert np.mean(abs(drawn - place) < 1e-9 * width) == pytest.approx(mass, abs=RANK / count)
    assert levels == pytest.approx((drawn.reshape(-1, 1) <= grid).mean(axis=0), abs=0.05)
    assert transform == pytest.approx(np.mean(1 / (drawn - point)), rel=0.05)

    if support:
        x, step = law.density_quantile(np.array([0.23, 0.81])), 1e-6 * width
        assert law.density(x) == pytest.approx((law.cdf(x + step) - law.cdf(x - step)) / (2 * step), rel=1e-3)
    assert highest - width * levels.mean() == pytest.approx(drawn.clip(lowest, highest).mean(), abs=0.02 * width)
    # By parts, m(z) is the integral of F(x)/(x - z)^2.
    assert transform == pytest.approx(width * np.mean(levels / (grid - point) ** 2) + 1 / (highest - point), rel=0.01)
    scalar = rs.tr(resolvent(matrix)) / matrix.rows
    if limit := answer(lambda: rs.evaluate(rs.equivalent(scalar), values | {w: point})):
        assert transform == pytest.approx(limit, rel=1e-8)

    if case.style != Style():
        other = answer(lambda: rs.spectrum(case.plain().expression(case.matrix), case.plain().values()))
        assert other and other.cdf(grid) == pytest.approx(levels, abs=1e-8)
        np.testing.assert_allclose(other.support(), support, atol=1e-9 * width)


def extremes(case):
    """The spikes of a case, then the location of the largest eigenvalue, that of the smallest, and an overlap."""
    spikes, values = rs.spikes(case.expression(case.matrix)), case.values()
    top, bottom, edge = (rs.evaluate(each, values) for each in (spikes.location(), spikes.location(-1), spikes.edge()))
    index = 0 if top > edge else -1
    overlap = spikes.overlap(case.expression(case.vector), index)
    found = rs.evaluate(overlap, values)
    if overlap.is_closed and not overlap.formula.has(sp.Symbol("z_+", real=True)):
        assert rs.evaluate(overlap.formula, values) == pytest.approx(found, abs=1e-8)
    return top, bottom, index, found


def check_spikes(case):
    top, bottom, index, overlap = limits = extremes(case)
    matrices, vectors = case.drawn(count := 8)
    is_hermitian = np.allclose(matrices, matrices.mT.conj())
    drawn, bases = np.linalg.eigh(matrices) if is_hermitian else np.linalg.eig(matrices)
    order = np.argsort(drawn.real, axis=1)
    width = np.ptp(np.sort(drawn.real)[:, RANK:-RANK], axis=1).mean()
    ranked = np.take_along_axis(drawn, order, axis=1)
    for limit, sample in ((top, ranked[:, -1]), (bottom, ranked[:, 0])):
        # At an edge, and at a spike that has barely left it, the bias is of the order of p^(-2/3) of the width.
        bias = 2 * SIZE ** (-2 / 3) * width + 3 * abs(limit) / SIZE
        assert abs(sample.mean() - limit) < 5 * sample.std(ddof=1) / count**0.5 + bias
        assert sample.std() < 4 * SIZE**-0.5 * (width + abs(limit)), "this eigenvalue does not concentrate"

    own, neighbour = (-1, -2) if index == 0 else (0, 1)
    chosen = np.take_along_axis(bases, order[:, None, [own]], axis=2)
    cosines = abs(chosen.mT.conj() @ vectors).ravel() ** 2 / (abs(vectors) ** 2).sum(axis=(1, 2))
    # An eigenvector mixes with those of its neighbours until the gap is large against the fluctuations.
    gap = abs(ranked[:, own] - ranked[:, neighbour]).mean()
    if gap > 0.12 * width or not overlap:
        slack = 0.02 if gap > 0.4 * width else 0.1
        assert abs(cosines.mean() - overlap) < 5 * cosines.std(ddof=1) / count**0.5 + slack

    matrix, vector = case.expression(case.matrix), case.expression(case.vector)
    if is_hermitian and overlap:
        place, form = (top, bottom)[index], rs.dot(vector, resolvent(matrix) * vector) / rs.dot(vector, vector)
        height = 1e-6 * (width + abs(place))
        if pole := answer(lambda: rs.evaluate(rs.equivalent(form), case.values() | {w: place + 1j * height})):
            assert height * pole.imag == pytest.approx(overlap, abs=1e-4)

    if case.style != Style():
        assert answer(lambda: extremes(case.plain())) == pytest.approx(limits, rel=1e-9, abs=1e-9)


def test_spectra():
    run_gate(cases(Matrices.law), check_spectrum, 10, least_right=0.7)


def test_spikes():
    run_gate(cases(Matrices.spiked), check_spikes, 8, least_right=0.7)


def test_spectra_of_other_ensembles():
    run_gate(cases(Matrices.law, other_ensembles=True), check_spectrum, 5, least_right=0.5)


def test_spikes_of_other_ensembles():
    run_gate(cases(Matrices.spiked, other_ensembles=True), check_spikes, 4, least_right=0.5)
