"""Kernel spectral clustering with the normalised Laplacian (section 4.4.1)."""

import numpy as np

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-spectral-clustering", "Kernel spectral clustering", source=BOOK, section="4.4.1", cost=8)


def model(p: int, gap: float) -> rs.KernelClustering:
    return rs.KernelClustering("exp(-t/2)", p, (p, p), mean_gap2=gap, matrix="laplacian", regime=1)


def theory(p: int, gap: float) -> list[object]:
    return [(limit := model(p, gap)).alignment(), limit.law(1).error]


def cluster(rng: np.random.Generator, p: int, gap: float) -> list[float]:
    points = np.vstack(rs.Mixture.near_identity(p, (p, p), mean_gap2=gap).training(rng))
    second = rs.kernel_eigenpairs(points, lambda t: np.exp(-t / 2), 2, "laplacian")[1][:, 1]
    accuracy = rs.clustering_accuracy(rs.two_means(second), np.repeat([1, 2], p))
    return [(second @ np.repeat([1, -1], p)) ** 2 / (2 * p), 1 - accuracy]


d.show(model(256, 8))
setting = rs.Prose(
    r"Two classes of sizes $n_a \asymp p$ have the laws $\mathcal{N}(\mu_a, C)$, with a bounded $\mu = \mu_1 - \mu_2$. "
    r"Let $K$ hold $f(\|x_i - x_j\|^2/p)$ with $f'(\tau) < 0$, $D$ its row sums, $v$ the centred unit indicator, and "
    r"$\kappa = n_1 n_2/n^2$. Less $f(0) - f(\tau)$, the eigenvalue of $f(\tau)\, n D^{-1/2} K D^{-1/2}$ that carries "
    r"the classes is the root $z$ beyond the bulk of the following, where $f_1 = f'(\tau)$."
)
d.proposition(setting, "0", "delta", "R", "A", "a", "tau")
text = rs.Prose(r"The second eigenvector and k-means on it, for $f = e^{-t/2}$, $C = I$, $n = 2p$, gap $= \|\mu\|^2$.")
found = d.exact("second", text, theory, cluster, at={"p": 256, "gap": 8.0}, approximate=True, tolerance=0.05)
d.curve(
    found, "gap", np.linspace(1, 12, 12), ["alignment with $v$", "error of k-means"], caption=text, points=6, calls=2
)
