"""Distance kernels are linear in large dimension (section 4.2)."""

import numpy as np

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-distance-kernel", "Distance kernels", source=BOOK, section="4.2", cost=8)

f = rs.kernel("f")
d.show(rs.kernel_equivalent(lambda x, z: f(rs.dot(x - z, x - z) / x.rows)))
setting = rs.Prose(
    r"Two Gaussian classes of sizes $n_a \asymp p$ have the mean covariance $C$, a bounded gap $\mu$ of means, and a "
    r"gap of covariances whose trace is $t = O(\sqrt p)$ and whose square has the trace $q$. Let $v$ be their centred "
    r"unit indicator, $\kappa = n_1 n_2/n^2$, $Z$ standard normal, and $\psi_i$ the noise of $\|x_i\|^2/p$. With $f_k$ "
    r"the derivatives of $f$ at $\tau$, the centred matrix of $f(\|x_i - x_j\|^2/p)$, less $f(0) - f(\tau)$, acts as"
)
d.proposition(setting, "M", "G", "X", "s", "theta", "A", "B", "F", "a", "tau")


def theory(p: int, gap: float) -> list[object]:
    model = rs.KernelClustering("exp(-t)", p, (p // 2, p // 2), trace=gap * p**0.5, regime=1)
    return [model.spike(), model.alignment()]


def nested_balls(rng: np.random.Generator, p: int, gap: float) -> list[float]:
    classes = rs.Mixture.near_identity(p, (p // 2, p // 2), trace=gap * p**0.5)
    values, vectors = rs.kernel_eigenpairs(np.vstack(classes.training(rng)), lambda t: np.exp(-t))
    return [values[0] - 1 + np.exp(-2), (vectors[:, 0] @ np.repeat([1, -1], p // 2)) ** 2 / p]


text = rs.Prose(r"The top eigenpair for $f = e^{-t}$, $n = p$, $C = I$, $\mu = 0$ and $t =$ gap $\cdot\sqrt p$.")
top = d.exact("top", text, theory, nested_balls, at={"p": 512, "gap": 5.0}, approximate=True, tolerance=0.05)
d.curve(
    top, "gap", np.linspace(0.5, 7, 14), ["largest eigenvalue", "alignment with $v$"], caption=text, points=7, calls=2
)
