"""Exact moments of a Wishart matrix, of its inverse and of its log determinant."""

from collections.abc import Iterator
from typing import Any

import sympy as sp

import rmtsym as rs

d = rs.Derivation("wishart", "Wishart and inverse Wishart moments", cost=3)

p, n = sp.symbols("p n", positive=True, integer=True)
C, B = rs.covariance("C", p), rs.matrix("B", p, p)
W = rs.wishart("W", n, C)
d.text(
    rs.Prose(
        r"The dimension is $p$, and $B$ is any matrix. "
        r"$\psi_p(a)$ stands for $\sum_{i=0}^{p-1} \psi(a - i/2)$, with $\psi$ the digamma function."
    )
)


def values(degrees: Any) -> dict[Any, Any]:
    return {C: [[2, 1, 0], [1, 2, 1], [0, 1, 3]], B: [[1, 2, 0], [0, 1, 3], [1, 1, 2]], n: round(degrees)}


for name, statistic in {
    "square": rs.tr(W**2),
    "sandwich": W * B * W,
    "inverse": rs.tr(W.inv()),
    "mixed": W.inv() * B * W,
    "logdet": rs.logdet(W),
}.items():
    d.check_moments(statistic, values, name=name, at={"degrees": 30}, over={"degrees": rs.strategies.numbers(25, 60)})
d.proposition(
    rs.Prose(
        r"Let $W$ be the sum of the outer products of $n > p + 3$ independent $\mathcal{N}(0, C)$ vectors in "
        "dimension $p$, and $B$ any fixed matrix. Then, exactly,"
    ),
    "E[W*B*W]",
    "E[W**(-1)*B*W]",
    "E[tr(W**(-1))]",
    "Var[tr(W**(-1))]",
)

pair = [rs.logdet(W), rs.tr(W.inv())]
covariance = rs.cumulant(*pair)
d.derive(
    "The trace of the inverse moves against the log determinant:",
    rs.equation(rs.CovarianceOf(*pair), covariance),
)


def products(rng: Any, degrees: int) -> Any:
    """Half the product of the differences between two independent draws has the covariance as its mean."""
    first, second = (draws[::2] - draws[1::2] for draws in rs.draw(pair, values(degrees), 20_000, rng))
    return first * second / 2


d.exact(
    "covariance",
    "The covariance of the log determinant and the trace of the inverse.",
    lambda degrees: rs.evaluate(covariance, values(degrees)),
    products,
    at={"degrees": 30},
)


@d.table(rs.Prose(r"Exact means for $C = \operatorname{diag}(1, 2, 3)$ and $n = 20$."), ["statistic", "mean"])
def means() -> Iterator[list[Any]]:
    for statistic in (rs.tr(W**2), rs.tr(W) ** 2, rs.tr(W**3), rs.tr(W**8), rs.tr(W.inv()), rs.tr(W**-2), rs.tr(W**-4)):
        yield [statistic, str(rs.evaluate(rs.expectation(statistic), {C: [1, 2, 3], n: 20}))]
