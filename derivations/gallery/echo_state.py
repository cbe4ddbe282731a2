"""The training error and the memory of a linear echo-state network (section 5.3)."""

import numpy as np
import sympy as sp
from scipy.stats import ortho_group

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-echo-state", "Echo-state networks", source=BOOK, section="5.3", cost=8)
N, T = sp.symbols("N T", positive=True, integer=True)
H, A, r = rs.matrix("H", N, T, "complex"), rs.matrix("A", N, T, "complex"), rs.vector("r", T, "complex")
X = A + rs.hadamard(H, rs.gaussian_matrix("Z", N, T, field="complex"))
setting = rs.Prose(
    r"The $N$ states $x_t = W x_{t-1} + m u_t + \eta \epsilon_t$, with white noise $\epsilon$, run for $T > N$ steps. "
    r"Let $W$ be normal, with eigenvalues $|w_i| < 1$. In its eigenbasis and at the frequencies $\omega_k$, up to end "
    r"effects, the states are $X$, with $H_{ik} = \eta/(1 - w_i e^{-i\omega_k})$ and $A_{ik} = H_{ik} m_i u_k/\eta$. "
    r"Least squares on them leaves of a target $r$ the squared error $L$."
)
d.assume(setting, rs.equation(sp.Symbol("X"), X))
d.show(error := rs.equivalent(rs.dot(r, r) - rs.dot(X * r, (X * X.adjoint()).inv() * X * r)))


def theory(p: int, sigma: float, eta: float, delay: int) -> float:
    shifts = np.exp(-2j * np.pi * np.arange(2 * p) / (2 * p))  # every second one is an eigenvalue of W/sigma
    gain = 1 / (1 - sigma * np.outer(shifts[::2], shifts))
    return rs.evaluate(error, {H: eta * gain, A: gain / p**0.5, r: shifts**-delay / (2 * p) ** 0.5}).real


def recall(rng: np.random.Generator, p: int, sigma: float, eta: float, delay: int) -> float:
    W, x = sigma * ortho_group.rvs(p, random_state=rng), eta * rng.standard_normal((40 + 2 * p, p))
    x[40] += 2**0.5  # the pulse comes once the noise has settled
    for t in range(1, len(x)):
        x[t] += W @ x[t - 1]
    return 1 - np.sum(np.linalg.qr(x[40:])[0][delay] ** 2)


text = rs.Prose(r"Recalling a pulse of height $\sqrt T$, with $\|m\| = 1$, $T = 2N = 2p$, and $W/\sigma$ Haar.")
found = d.limit("memory", text, theory, recall, at={"sigma": 0.8, "eta": 0.3, "delay": 3}, sizes=(12, 24, 48, 96))
d.curve(found, "delay", np.arange(16), "squared error", caption=text, calls=8)
