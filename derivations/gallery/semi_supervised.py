"""Semi-supervised learning on a kernel graph (section 4.4.2)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-semi-supervised", "Semi-supervised learning", source=BOOK, section="4.4.2", cost=3)

graph = rs.SemiSupervised()
d.show(graph.reduction)
moments = graph.formulas.signal, graph.formulas.bias, graph.formulas.variances[0]
d.derive("Its leading moments are", *map(rs.equation, sp.symbols("s b V"), moments))
setting = rs.Prose(
    r"Labels spread by PageRank on the graph of $f(\|x - z\|^2/p)$, from $n_a \asymp p$ points of each law "
    r"$\mathcal{N}(\mu_a, C_a)$. Let $\mu = \mu_1 - \mu_2$ be bounded, $\tau = \operatorname{tr}(C_1 + C_2)/p$, and "
    r"let $\Delta C = C_1 - C_2$ have a trace $O(\sqrt p)$. With each score divided by its $n_a$, their scaled "
    r"difference is Gaussian. On class 1 it has the mean $b + s/2$ and the variance $V$, and on class 2 the mean $b - "
    r"s/2$:"
)
d.proposition(setting, "s", "b", "V")


def classes(p: int, gap: float) -> rs.Mixture:
    return rs.Mixture.near_identity(p, (p // 4, p // 4), mean_gap2=gap)


def error(rng: np.random.Generator, p: int, gap: float, unlabelled: float) -> float:
    size = round(unlabelled * p / 2)
    labelled, others = classes(p, gap).training(rng), np.vstack([classes(p, gap).draw(a, size, rng) for a in (1, 2)])
    scores = rs.semi_supervised_scores(labelled[0], labelled[1], others, lambda t: np.exp(-t / 2))
    return np.mean(scores.argmax(axis=1) != np.repeat([0, 1], size))


text, at = rs.Prose(r"The error for $f = e^{-t/2}$, $n_a = p/4$, gap $= \|\mu\|^2$."), {"gap": 4, "unlabelled": 1}
found = d.limit("error", text, lambda p, gap: graph.limit(classes(p, gap), "exp(-t/2)").error, error, at=at)
d.curve(found, "gap", np.linspace(0, 12, 25), "error", caption=text)
