"""Exact laws against scipy.stats where it has the law, and against simulation where it has not."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from harness import Row, seconds
from scipy import stats
from sympy.core.cache import clear_cache

import rmtsym as rs

p, n, m = sp.symbols("p n m", positive=True, integer=True)
C, s = rs.covariance("C", p, field="complex"), rs.vector("s", p, field="complex")
W, V = rs.wishart("W", n, C, field="complex"), rs.wishart("V", m, C, field="complex")
noise = rs.gaussian("x", 0, C, field="complex")
VALUES = {C: 1, s: np.ones(16), n: 32, m: 4}
DRAWS = 20_000


def distance(x: Any) -> Any:
    return rs.dot(x, W.inv() * x)


def amf(x: Any) -> Any:
    return abs(rs.dot(s, W.inv() * x)) ** 2 / rs.dot(s, W.inv() * s)


def against_scipy(name: str, statistic: Any, peer: Any) -> Iterator[Row]:
    law = rs.exact_law(statistic, VALUES)
    for level in (1e-6, 1e-100):
        truth = law.isf(level, digits=20)
        ours, theirs = (float(abs(each.isf(level) / truth - 1)) for each in (law, peer))
        times = [seconds(partial(each.isf, level), 9) for each in (law, peer)]
        accuracy = f"relative error {ours:.0e}; SciPy {theirs:.0e}"
        yield Row(f"{name}, threshold at {level:g}", times[0], "scipy.stats", times[1], accuracy=accuracy)
    x = np.linspace(law.ppf(0.01), law.isf(1e-6), 1000)
    times = [seconds(partial(each.sf, x), 9) for each in (law, peer)]
    gap = abs(law.sf(x) / peer.sf(x) - 1).max()
    yield Row(f"{name}, 1,000 tails", times[0], "scipy.stats", times[1], accuracy=f"they differ by {gap:.0e}")


def against_draws(name: str, statistic: Any) -> Iterator[Row]:
    def from_the_expression() -> float:
        clear_cache()
        return rs.exact_law(statistic, VALUES).isf(0.01)

    def simulated() -> float:
        return np.quantile(rs.draw(statistic, VALUES, DRAWS, seed=0).real, 0.99)

    law = rs.exact_law(statistic, VALUES)
    ours, theirs = (float(abs(job() / law.isf(0.01, digits=20) - 1)) for job in (from_the_expression, simulated))
    yield Row(
        f"{name}, derived, and its threshold at 0.01",
        seconds(from_the_expression),
        f"{DRAWS:,} draws",
        seconds(simulated, 1),
        accuracy=f"relative error {ours:.0e}; draws {theirs:.0e}",
    )
    yield Row(f"{name}, threshold at 1e-100 to 50 digits", seconds(partial(law.isf, 1e-100, 50), 1))


def rows() -> Iterator[Row]:
    yield from against_scipy("Kelly", amf(noise) / (1 + distance(noise)), stats.beta(1, 17))
    yield from against_scipy("Hotelling", distance(noise), stats.f(32, 34, scale=16 / 17))
    yield from against_scipy("Noncentral Hotelling", distance(noise + s), stats.ncf(32, 34, 32, scale=16 / 17))
    yield from against_draws("AMF", amf(noise))
    yield from against_draws("AMF with a target", amf(noise + s))
    yield from against_draws("Wilks", rs.logdet(W + V) - rs.logdet(W))
