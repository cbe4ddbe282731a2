"""Deriving and solving deterministic equivalents. The peer, auto-fpt, is timed if its folder is on PYTHONPATH.

It starts from the pencils that come with it, and only derives. rmtsym starts from the expression.
"""

import contextlib
import importlib.util
import io
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import sympy as sp
from harness import Row, seconds
from sympy.core.cache import clear_cache

import rmtsym as rs

d, n, m = sp.symbols("d n m", positive=True, integer=True)
lam, zeta, beta = sp.symbols("lambda zeta beta", positive=True)
Sigma, Theta, J = rs.covariance("Sigma", d), rs.symmetric("Theta", d), rs.symmetric("J", d)
Z = rs.gaussian_matrix("Z", n, d) / sp.sqrt(n * lam)
M = rs.sqrt(Sigma) * Z.T * Z * rs.sqrt(Sigma)
Q = (M + sp.Identity(d)).inv()
X = rs.gaussian_matrix("X", d, n) / sp.sqrt(d)
F = (sp.sqrt(zeta) * rs.gaussian_matrix("W", m, d) * X + sp.sqrt(beta) * rs.gaussian_matrix("B", m, n)) / sp.sqrt(
    m * lam
)
K = (F.T * F + sp.Identity(n)).inv()

RIDGE = {Sigma: np.linspace(0.5, 3, 300), Theta: np.linspace(2, 0.1, 300), J: np.eye(300)[::-1], n: 600, lam: 0.5}
FEATURES = {d: 1200, n: 800, m: 1500, lam: 0.1, zeta: 0.25, beta: 0.09}
JOBS = [
    ("Marchenko-Pastur", rs.tr((Z.T * Z + sp.Identity(d)).inv()) / d, RIDGE, "MP"),
    ("anisotropic resolvent", rs.tr(Q) / d, RIDGE, "anisotropic-MP"),
    ("ridge bias", rs.tr(Q * Theta * Q * Sigma) / d, RIDGE, "ridge-regression-error-bias"),
    ("ridge variance", rs.tr(Q * M * Q * Sigma) / d, RIDGE, "ridge-regression-error-var"),
    ("random features", rs.tr(X.T * X * K) / n, FEATURES, "random-features"),
    ("tr QJQJ, not commuting", rs.tr(Q * J * Q * J) / d, RIDGE, None),
]


def peer_seconds(name: str) -> float:
    import fpt

    pencil, (left, right) = pickle.loads(
        (Path(fpt.__file__).parent / f"examples/pencils/{name}-pencil.pkl").read_bytes()
    )
    options = {"random_matrices": ["Z"], "normalize": "full", "subs": {d: n * sp.Symbol("phi", positive=True)}}
    if name == "random-features":
        matrices = {symbol.name: symbol for symbol in pencil.atoms(sp.MatrixSymbol)}
        data, weights, offset = (matrices[key] for key in ("X", "W_0", r"\Theta_0"))
        width = weights.rows
        variances = {data: 1 / data.rows, weights: zeta / (width * lam), offset: beta / (width * lam)}
        options = {"random_matrices": list(variances), "variances": variances, "subs": {}}

    def job() -> None:
        clear_cache()
        with contextlib.redirect_stdout(io.StringIO()):
            fpt.calc(pencil, row_idx=np.flatnonzero(left)[0], col_idx=np.flatnonzero(right)[0], **options)

    return seconds(job, repeats=1)


def derive(expr: sp.Expr) -> rs.Equivalent:
    clear_cache()
    limit = rs.equivalent(expr)
    assert limit.equations
    return limit


def published_rows() -> Iterator[Row]:
    """The problems with the longest formulas, from the tests. Each is derived once, since its parts are cached."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from gate import published

    for problem in published.HARDEST:
        expr, title, shown = problem(), problem.__name__.replace("_", " "), []
        clear_cache()
        time = seconds(
            lambda expr=expr, shown=shown: shown.extend([limit := rs.equivalent(expr), str(limit)]), repeats=1
        )
        yield Row(f"Derive and print: {title}", time, accuracy=f"{len(shown[1]):,} characters")
        values = published.values(1000, **published.SIZES.get(problem, {}))
        time = seconds(lambda shown=shown, values=values: rs.evaluate(shown[0], values), repeats=1)
        yield Row(f"Solve: {title}, p = 1,000", time)


def rows() -> Iterator[Row]:
    installed = importlib.util.find_spec("fpt") is not None
    for title, expr, values, pencil in JOBS:
        theirs = peer_seconds(pencil) if pencil and installed else None
        peer = "none: auto-fpt needs matrices that commute" if not pencil else "auto-fpt"
        peer += ", not installed" if pencil and not installed else ""
        value = rs.evaluate(derive(expr), values)
        ours = seconds(lambda expr=expr: derive(expr), repeats=1)
        simulated = rs.draw(expr, values, 4, seed=0)
        accuracy = f"value {value:.4f}, simulated {simulated.mean():.4f} +/- {simulated.std(ddof=1) / 2:.4f}"
        yield Row(f"Derive: {title}", ours, peer, theirs, accuracy)

    yield from published_rows()

    bias = derive(JOBS[2][1])
    for size in (300, 100_000):
        values = {Sigma: np.linspace(0.5, 3, size), Theta: np.linspace(2, 0.1, size), n: 2 * size, lam: 0.5}
        yield Row(f"Solve: ridge bias, {size:,} eigenvalues", seconds(lambda values=values: rs.evaluate(bias, values)))
    yield Row("Solve: ridge bias, 300 eigenvalues, 50 digits", seconds(lambda: rs.evaluate(bias, RIDGE, digits=50)))
    index = np.arange(1000)
    dense = {Sigma: 0.5 ** abs(index[:, None] - index), Theta: np.linspace(2, 0.1, 1000), n: 2000, lam: 0.5}
    yield Row("Solve: ridge bias, dense, d = 1,000", seconds(lambda: rs.evaluate(bias, dense), repeats=1))

    v, strength = rs.vector("v", d), sp.Symbol("ell", positive=True)
    spiked = rs.wishart("W", n, Sigma + strength * v * v.T) / n
    given = {Sigma: RIDGE[Sigma], v: np.full(300, 300**-0.5), n: 600, strength: 6}
    yield Row(
        "Spike: derive and solve an overlap, 300 eigenvalues",
        seconds(lambda: rs.evaluate(rs.spikes(spiked).overlap(v), given)),
    )
