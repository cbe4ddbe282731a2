"""Exact moments, with cold caches and the SymPy output included, and the interpreter against a plain loop.

PyRTNI2 is not on PyPI: to time it too, put its folder on PYTHONPATH. wishmom is timed if R has it.
"""

from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stdout
from functools import partial
from importlib.util import find_spec
from itertools import count
from math import prod
from pathlib import Path

import numpy as np
import sympy as sp
from harness import Row, in_r, seconds

import rmtsym as rs

_runs = count()


class Model:
    """Symbols that no earlier run has seen, so that no cache of rmtsym or of SymPy knows them."""

    def __init__(self) -> None:
        sp.core.cache.clear_cache()
        tag = next(_runs)
        self.p, n, m, self.tau = sp.symbols(f"p{tag} n{tag} m{tag} tau{tag}", positive=True, integer=True)
        self.A, self.B = rs.symmetric(f"A{tag}", self.p), rs.matrix(f"B{tag}", self.p, self.p)
        mu, C, D = rs.vector(f"mu{tag}", self.p), rs.covariance(f"C{tag}", self.p), rs.covariance(f"D{tag}", self.p)
        self.w, self.x = rs.gaussian("w", 0, sp.Identity(self.p)), rs.gaussian("x", mu, C)
        self.W = rs.wishart("W", n, C)
        self.samples = rs.sample("a", n, mu, C), rs.sample("b", m, -mu, D)

    def kernel_score(self, degree: int) -> sp.Expr:
        def affinity(point: sp.MatrixExpr) -> sp.Expr:
            return (rs.dot(point - self.x, point - self.x) / self.p - self.tau) ** degree

        return self.samples[0].average(affinity) - self.samples[1].average(affinity)

    def qda_score(self) -> sp.Expr:
        first, second = (
            rs.dot(self.x - s.mean, s.covariance.inv() * (self.x - s.mean)) + rs.logdet(s.covariance)
            for s in self.samples
        )
        return second - first


def cold(job: Callable[[Model], object]) -> float:
    return seconds(lambda: job(Model()))


def pairings(product: str, count: int) -> int:
    """PyRTNI2 on (w'Aw)^count or tr (ZZ'A)^count, as a tensor network. It returns its terms, left uncollected."""
    import rtni2

    p, n = sp.symbols("p n")
    A, parts = rtni2.matrix(name="A", dims=[[p], [p]]), []
    w = rtni2.tensor(name="w", dims=[p] if product == "form" else [p, n])
    triples = [(w.clone(), A.clone(), w.clone()) for _ in range(count)]
    for k, (left, middle, right) in enumerate(triples):
        left(0) * middle.out(0)
        middle.inn(0) * right(0)
        if product == "trace":
            right(1) * triples[k - 1][0](1)
        parts += [left, middle, right]
    network = rtni2.tensornetworks(parts)
    network.integrate("w", "real_gaussian")
    return len(network)


def against_pairings(job: str, moment: Callable[[Model], sp.Expr], product: str, count: int) -> Row:
    """In one dimension every pairing counts 1, so the moment is the number of pairings."""
    g, terms = Model(), []
    found = moment(g)
    total = rs.evaluate(found, dict.fromkeys((symbol.name for symbol in found.free_symbols), 1) | {g.p: 1})
    accuracy = f"{len(found.expand().args)} terms for {total} pairings, of {prod(range(1, 2 * count, 2))}"
    if not find_spec("rtni2"):
        return Row(job, cold(moment), "PyRTNI2 is not installed", None, accuracy)
    with redirect_stdout(None):
        theirs = seconds(lambda: terms.append(pairings(product, count)), 1)
    return Row(job, cold(moment), "PyRTNI2", theirs, f"{accuracy}; peer {terms[0]} terms")


def weingarten(group: str, power: int) -> int:
    """PyRTNI2 on tr (U A U* B)^power, with the weight of each of its terms, which it leaves uncollected."""
    import rtni2

    dimensions = [[sp.Symbol("p")]] * 2
    U, A, B = (rtni2.matrix(name=name, dims=dimensions) for name in "UAB")
    chain = [each.clone() for _ in range(power) for each in (U, A, U, B)]
    for inverse in chain[2::4]:
        inverse.adjoint()
    for k, matrix in enumerate(chain):
        chain[k - 1].inn(0) * matrix.out(0)
    network = rtni2.tensornetworks(chain)
    network.integrate("U", group)
    return len([term.weight() for term in network])


def against_weingarten(group: str, power: int, with_peer: bool = True) -> Row:
    """Where A and B project on one axis, the moment is that of one entry of U, whose square has a Beta law."""

    def moment(g: Model) -> sp.Expr:
        U = rs.haar("U", g.p, field="complex" if group == "unitary" else "real")
        return rs.expectation(rs.tr((U * g.A * U.adjoint() * g.B) ** power))

    g, job, terms = Model(), f"E tr (UAU*B)^{power}, {group}", []
    found, axis, half = moment(g), [1] + [0] * 9, sp.S.One if group == "unitary" else sp.S.Half
    is_right = rs.evaluate(found, {g.A: axis, g.B: axis}) == sp.rf(half, power) / sp.rf(10 * half, power)
    accuracy = f"{len(str(found)):,} characters; {'equals' if is_right else 'differs from'} the Beta moment"
    if not (with_peer and (peer := find_spec("rtni2"))):
        return Row(job, cold(moment), "PyRTNI2 is not installed" * with_peer, None, accuracy)
    # The peer reads its tables of Weingarten's function from the working directory.
    with redirect_stdout(None), chdir(Path(peer.origin).parent):
        theirs = seconds(lambda: terms.append(weingarten(group, power)), 1)
    return Row(job, cold(moment), "PyRTNI2", theirs, f"{accuracy}; peer {terms[0]} terms")


def against_wishmom(power: int) -> Row:
    """The peer's output is a table of coefficients, as text. Both are evaluated at n = 30 and C = diag(1, 2, 3)."""

    def moment(g: Model) -> sp.Expr:
        return rs.expectation(rs.tr(g.W**power))

    g, job, name = Model(), f"E tr W^{power}", "wishmom::" + "i" * (power < 0) + "wishmom"
    exact = rs.evaluate(moment(g), {g.W.covariance: [1, 2, 3], g.W.degrees: 30})
    powers = f"c(rep(0, {abs(power) - 1}), 1)"
    if not (found := in_r("wishmom", f"{name}_sym({powers})", f"{name}(30, diag(1:3), {powers})")):
        return Row(job, cold(moment), "wishmom is not installed", None)
    accuracy = f"exact; the two differ by {abs(found[1][0] / float(exact) - 1):.0e}"
    return Row(job, cold(moment), "wishmom (R)", found[0], accuracy)


def rows() -> Iterator[Row]:
    rs.expectation(rs.tr(Model().W))
    yield against_pairings("E (w'Aw)^6", lambda g: rs.expectation(rs.dot(g.w, g.A * g.w) ** 6), "form", 6)
    yield against_pairings("E tr (WA)^5", lambda g: rs.expectation(rs.tr((g.W * g.A) ** 5)), "trace", 5)
    yield against_weingarten("unitary", 4)
    yield against_weingarten("orthogonal", 3)
    yield from (against_weingarten(group, 6, with_peer=False) for group in ("unitary", "orthogonal"))
    yield against_wishmom(12)
    yield against_wishmom(16)
    yield against_wishmom(-6)
    jobs = {
        "E (x'Ax)^12, with a mean and a covariance": lambda g: rs.expectation(rs.dot(g.x, g.A * g.x) ** 12),
        "E tr (WB)^8": lambda g: rs.expectation(rs.tr((g.W * g.B) ** 8)),
    }
    yield from (Row(name, cold(job)) for name, job in jobs.items())
    jobs = {
        "Variance of the QDA score": lambda g: rs.variance(g.qda_score()),
        "Variance of a second-order kernel score": lambda g: rs.variance(g.kernel_score(2)),
        "Variance of a third-order kernel score": lambda g: rs.variance(g.kernel_score(3)),
    }
    yield from (Row(name, cold(job)) for name, job in jobs.items())
    yield from map(simulation, (8, 32, 256))


def simulation(p: int) -> Row:
    """A Gaussian kernel average, on 2 p training points and 100 new ones."""
    from scipy.spatial.distance import cdist

    draws, spectrum, rng = 10_000 // p, np.linspace(1, 2, p), np.random.default_rng(0)
    C = rs.covariance("C", p)
    x, sample = rs.new_point("x", (0, C)), rs.sample("a", 2 * p, 0, C)
    score = sample.average(lambda point: sp.exp(-rs.dot(point - x, point - x) / p))

    def loop() -> np.ndarray:
        scores = []
        for _ in range(draws):
            points, new = (rng.standard_normal((size, p)) * np.sqrt(spectrum) for size in (2 * p, 100))
            scores.append(np.exp(-cdist(new, points, "sqeuclidean") / p).mean(axis=1))
        return np.array(scores)

    def error(scores: np.ndarray) -> str:
        truth = np.prod(1 + 4 * spectrum / p) ** -0.5
        return f"{abs(scores.mean() - truth) / scores.mean(axis=1).std(ddof=1) * draws**0.5:.1f}"

    ours = partial(rs.draw, score, {C: spectrum}, draws, rng, given=1, points=100)
    accuracy = f"mean off by {error(ours())} standard errors, peer {error(loop())}"
    job = f"{draws} draws of a kernel score, p = {p}"
    return Row(job, seconds(ours, 5), "a SciPy loop", seconds(loop, 5), accuracy)
