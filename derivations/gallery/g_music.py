"""G-MUSIC: consistent estimates of the directions of arrival at an array (section 3.1.3)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-g-music", "G-MUSIC", source=BOOK, section="3.1.3", cost=3)

(p, n), (c, ell, lam) = sp.symbols("p n", positive=True, integer=True), sp.symbols("c ell lambda", positive=True)
v = rs.vector("v", p, field="complex")
d.show(pca := rs.spikes(rs.wishart("W", n, sp.Identity(p) + ell * v * v.adjoint(), field="complex") / n))
spike, overlap = (x.subs({rs.dot(v, v): 1, p: c * n}).args[0].expr for x in (pca.location(), pca.overlap(v)))
strength = max(sp.solve(spike - lam, ell), key=lambda root: root.subs({lam: 9, c: 1})).together()
d.derive("Inverting the spike and the overlap,", *map(rs.equation, (ell, sp.Symbol("g")), (strength, 1 / overlap)))
d.assume("Several sources give distinct spikes, and each acts as if it were alone.")
text = rs.Prose(
    r"Let $p$ sensors take $n$ snapshots of a few sources in unit white noise, with $p/n \to c$. Let each source give "
    r"an isolated eigenpair $(\lambda, u)$ of the sample covariance. For a unit vector $a$, the sum of $g\, |a^* u|^2$ "
    r"tends to the squared norm of the projection of $a$ on the span of the sources, if"
)
d.proposition(text, "g", "ell")
weight = sp.lambdify(lam, (1 / overlap).subs(ell, strength).subs(c, 0.5))


def estimate(rng: np.random.Generator, p: int, angle: float) -> float:
    steering = np.exp(2j * np.pi * np.outer(np.arange(p) / p, [-0.25, 0.25, angle])) / np.sqrt(p)
    normal = rng.standard_normal((2 + p, 2 * p, 2)) @ [1, 1j] / np.sqrt(2)  # two signals, then the noise
    values, vectors = np.linalg.eigh(np.cov(3 * steering[:, :2] @ normal[:2] + normal[2:]))
    return weight(values[-2:] + 0j).real @ abs(steering[:, 2].conj() @ vectors[:, -2:]) ** 2


def projection(angle: float) -> float:  # up to a phase, two steering vectors have the product sinc(their gap)
    products = np.sinc([angle + 0.25, angle - 0.25])
    return float(products @ np.linalg.solve(np.sinc([[0, 0.5], [0.5, 0]]), products))


claim = d.limit("limit", "G-MUSIC, for c = 1/2.", projection, estimate, at={"angle": 0.25}, sizes=(16, 32, 64, 128))
d.curve(claim, "angle", np.linspace(-1.5, 1.5, 91), "projection", caption="Sources at ±1/4 of a beam width.")
