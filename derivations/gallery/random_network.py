"""Ridge regression on a random hidden layer, and its double descent (section 5.1)."""

import numpy as np

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-random-network", "Random neural networks", source=BOOK, section="5.1")

machine = rs.ExtremeLearningMachine("relu")
d.show(machine)
setting = rs.Prose(
    r"Fit the targets $y$ of $n$ given points of bounded norm, with the ridge $\gamma$, on $m \asymp n$ features "
    r"$\max(0, w^\top x)$ with standard normal $w$. Let $P$ be their kernel matrix, $k$ the kernels with a new point "
    r"$x$, and $\kappa$ its own. Over the weights, the output at $x$ has the mean $f(x)$ and the variance $v(x)$:"
)
d.proposition(setting, "f(x)", "v(x)", "A", "G", "gamma")


def data(p: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Training points, their labels, and test points with the same labels."""
    y = np.resize([1.0, -1.0], 2 * p)
    points = (np.random.default_rng(p).standard_normal((2, 2 * p, p)) + 2 * y[:, None] / p**0.5) / p**0.5
    return points[0], y, points[1]


def theory(p: int, width: float) -> list[float]:
    outputs = machine.limiting_outputs(*data(p), round(width * 2 * p), 0.005)
    return [outputs.train_mse, outputs.test_mse(data(p)[1])]


def trained(rng: np.random.Generator, p: int, width: float) -> np.ndarray:
    return np.mean((rs.elm_scores(*data(p), round(width * 2 * p), "relu", 0.005, rng) - data(p)[1]) ** 2, axis=1)


text = rs.Prose(r"Errors on $n = 2p$ fixed points of two classes, and on as many new ones; width $= m/n$.")
found = d.limit("errors", text, theory, trained, at={"width": 0.5}, sizes=(12, 24, 48, 96), cost=6)
d.curve(found, "width", np.linspace(0.125, 3, 24), "mean squared error", legend=["training", "test"], caption=text)
