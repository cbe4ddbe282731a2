"""Solutions, optima and ridgeless limits, against what one would write by hand in SciPy and mpmath.

The hand-written solvers are given a bracket or a start, and do not look for a second root or another minimum.
"""

from collections.abc import Callable, Iterator
from typing import Any

import mpmath as mp
import numpy as np
import sympy as sp
from harness import Row, seconds
from scipy.optimize import brentq, minimize_scalar

import rmtsym as rs
from rmtsym.numeric.solutions import roots

p, n = sp.symbols("p n", positive=True, integer=True)
lam = sp.Symbol("lambda", positive=True)
C, I, beta = rs.covariance("C", p), sp.Identity(p), rs.vector("beta", p)
kappa = rs.solution("kappa", lambda k: k - lam - k * rs.tr(C * (C + k * I).inv()) / n, between=(0, sp.oo))
X = rs.sqrt(C) * rs.gaussian_matrix("Z", p, n)
error = (X * X.T / n + lam * I).inv() * X * (X.T * beta + rs.gaussian("e", 0, sp.Identity(n))) / n - beta

SPECTRUM, SIGNAL, SIZE = np.arange(500, 1500) / 512, np.arange(1000, 0, -1) / 2**14, 500
VALUES = {C: SPECTRUM, beta: SIGNAL, n: SIZE}
EXACT = [np.array([mp.mpf(x) for x in array]) for array in (SPECTRUM, SIGNAL)]


def gap(k: Any, ridge: Any, spectrum: Any = SPECTRUM) -> Any:
    return k - ridge - k * (spectrum / (spectrum + k)).sum() / SIZE


def risk_at(k: Any, spectrum: Any = SPECTRUM, signal: Any = SIGNAL) -> Any:
    freedom = ((spectrum / (spectrum + k)) ** 2).sum() / SIZE
    return (k**2 * (spectrum * (signal / (spectrum + k)) ** 2).sum() + freedom) / (1 - freedom)


def in_scipy(ridge: float) -> float:
    return brentq(gap, 1e-9, 1e6, args=(ridge,), xtol=1e-15)


def in_mpmath(ridge: float) -> Any:
    return mp.findroot(lambda k: gap(k, ridge, EXACT[0]), in_scipy(ridge))


def best_in_scipy() -> float:
    found = minimize_scalar(lambda x: risk_at(in_scipy(np.exp(x))), bounds=(-10, 10), options={"xatol": 1e-10})
    return float(np.exp(found.x))


def best_in_mpmath() -> Any:
    k = mp.findroot(lambda k: mp.diff(lambda k: risk_at(k, *EXACT), k), in_scipy(best_in_scipy()))
    return gap(k, 0, EXACT[0])


def rows() -> Iterator[Row]:
    risk = rs.equivalent(rs.dot(error, C * error))
    jobs: list[tuple[str, Callable[[], Any], str, Callable[[], Any]]] = [
        ("kappa", lambda: rs.evaluate(kappa, VALUES | {lam: 0.5}), "brentq", lambda: in_scipy(0.5)),
        ("kappa, 30 digits", lambda: rs.evaluate(kappa, VALUES | {lam: 0.5}, 30), "findroot", lambda: in_mpmath(0.5)),
        ("best ridge", lambda: rs.optimum(risk, lam, VALUES).argument, "minimize_scalar", best_in_scipy),
        ("best ridge, 30 digits", lambda: rs.optimum(risk, lam, VALUES, 30).argument, "findroot", best_in_mpmath),
        ("ridgeless risk", lambda: rs.evaluate(risk, VALUES | {lam: 0}), "brentq", lambda: risk_at(in_scipy(0))),
        (
            "ridgeless risk, 30 digits",
            lambda: rs.evaluate(risk, VALUES | {lam: 0}, 30),
            "findroot",
            lambda: risk_at(in_mpmath(0), *EXACT),
        ),
    ]
    with mp.workdps(35):
        for name, ours, peer, theirs in jobs:
            difference = abs(mp.mpf(ours()) / theirs() - 1)
            time = seconds(lambda ours=ours: (roots._solved.cache_clear(), ours()))
            yield Row(f"{name}, p = 1,000", time, peer, seconds(theirs), accuracy=f"agree to {float(difference):.0e}")
