"""Maronna's estimator against statsmodels (real Tyler) and pyriemann (the rest), at a residual of about 1e-10."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec

import numpy as np
from harness import Row, seconds

import rmtsym as rs


def residual(data: np.ndarray, scatter: np.ndarray, a: float) -> float:
    """The relative change that one plain step makes to the scatter, for u = (1+a)/(a+t)."""
    n, p = data.shape
    forms = np.vecdot(data, np.linalg.solve(scatter, data.T).T).real / p
    image = (data.T * (1 + a) / (a + forms)) @ data.conj() / n
    return float(np.linalg.norm(image - scatter) / np.linalg.norm(scatter))


def tyler(data: np.ndarray, a: float) -> np.ndarray:
    from statsmodels.robust.covariance import cov_tyler

    return cov_tyler(data, maxiter=1000, eps=1e-10).cov


def riemann(data: np.ndarray, a: float) -> np.ndarray:
    from pyriemann.geometry.covariance import covariance_mest

    kind = {"m_estimator": "stu", "nu": 2 * data.shape[1] * a} if a else {"m_estimator": "tyl"}
    return covariance_mest(data.T, **kind, tol=1e-10, n_iter_max=600, assume_centered=True)


def row(p: int, a: float, peer: str, solve: Callable[[np.ndarray, float], np.ndarray], field: str = "real") -> Row:
    data = rs.elliptical_mixture(np.zeros(p), 4 * p, "abs(student(1))", seed=0, field=field).data
    weight = f"{1 + a:g}/({a:g}+t)" if a else "1/t"
    job = f"Maronna{', complex' * (field == 'complex')}, u = {weight}, p = {p}, n = {4 * p}"
    ours = seconds(lambda: rs.maronna(data, weight), 5)
    accuracy = f"residual {residual(data, rs.maronna(data, weight).scatter, a):.0e}"
    if not find_spec(peer):
        return Row(job, ours, f"{peer} is not installed", None, accuracy)
    solve(data[:20, :2], a)  # leaves the import out of the timing
    found = []
    theirs = seconds(lambda: found.append(solve(data, a)), 1 if a and p > 100 else 3)
    return Row(job, ours, peer, theirs, f"{accuracy}, peer {residual(data, found[0], a):.0e}")


def shrunk_row(p: int, n: int) -> Row:
    """statsmodels rescales to the trace p at each step, which gives the same shape at another shrinkage."""
    data = rs.elliptical_mixture(np.zeros(p), n, "abs(student(1))", np.linspace(1, 5, p), seed=0).data
    job = f"Maronna, u = 1/t, shrinkage 0.7, p = {p}, n = {n}"
    ours = seconds(lambda: rs.maronna(data, "1/t", shrinkage=0.7), 5)
    if not find_spec("statsmodels"):
        return Row(job, ours, "statsmodels is not installed", None)
    from statsmodels.robust.covariance import cov_tyler_regularized

    scatter, found = rs.maronna(data, "1/t", shrinkage=0.7).scatter, []
    size = scatter.trace() / p
    options = {"shrinkage_factor": 0.7 / (0.7 + 0.3 * size), "maxiter": 1000, "eps": 1e-10}
    theirs = seconds(lambda: found.append(cov_tyler_regularized(data, np.eye(p), **options).cov), 1)
    return Row(job, ours, "statsmodels", theirs, f"they differ by {abs(found[0] - scatter / size).max():.0e}")


def rows() -> Iterator[Row]:
    yield row(500, 0, "statsmodels", tyler)
    yield row(32, 0, "statsmodels", tyler)
    yield row(500, 0.1, "pyriemann", riemann)
    yield row(500, 1, "pyriemann", riemann)
    yield row(500, 2.5, "pyriemann", riemann)
    yield row(32, 1, "pyriemann", riemann)
    yield shrunk_row(400, 200)
    yield shrunk_row(32, 16)
    for p in (200, 32):
        yield row(p, 0, "pyriemann", riemann, "complex")
        yield row(p, 1, "pyriemann", riemann, "complex")
