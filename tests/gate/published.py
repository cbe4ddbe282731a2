"""Problems from the literature, written as their authors define them."""

import numpy as np
import sympy as sp

import rmtsym as rs

p, n, m, n1, n2, n3 = sp.symbols("p n m n1 n2 n3", positive=True, integer=True)
lam, sigma, a, s, gamma = sp.symbols("lambda sigma a s gamma", positive=True)
C, C1, C2, C3 = (rs.covariance(name, p) for name in ("C", "C1", "C2", "C3"))
beta, mu1, mu2, mu3 = (rs.vector(name, p) for name in ("beta", "mu1", "mu2", "mu3"))
I, Z, noise = sp.Identity(p), rs.gaussian_matrix("Z", p, n), sigma * rs.gaussian("e", 0, sp.Identity(n))
X, G = rs.sqrt(C) * Z, rs.gaussian_matrix("G", m, n)


def values(size, **sizes):
    """Diagonal matrices, at p = `size`. The other `sizes` are multiples of it."""
    grid = np.linspace(0, 1, size)
    given = {C: 0.5 + 2.5 * grid, C1: 1 + grid, C2: 2 - grid, C3: 0.5 + grid**2}
    given |= {vector: (1 + np.cos(3 * k * grid)) / size**0.5 for k, vector in enumerate((beta, mu1, mu2, mu3))}
    sizes = {"p": 1, "n": 3, "m": 2, "n1": 1, "n2": 1.5, "n3": 2} | sizes
    given |= {name: round(ratio * size) for name, ratio in sizes.items()}
    return given | {lam: 0.7, sigma: 0.5, a: 0.8, s: 0.6, gamma: 0.9}


def squared(vector, metric=None):
    return rs.dot(vector, vector if metric is None else metric * vector)


def minimum_norm():
    return squared(X * (X.T * X).inv() * (X.T * beta + noise) - beta, C)


def random_features():
    W = rs.gaussian_matrix("W", m, p)
    F = a * W * Z / sp.sqrt(p) + s * G
    w = (F * F.T / n + lam * sp.Identity(m)).inv() * F * (Z.T * beta + noise) / n
    return squared(a * W.T * w / sp.sqrt(p) - beta) + s**2 * squared(w)


def three_classes():
    samples = [rs.sample(f"X{k}", *law) for k, law in enumerate([(n1, mu1, C1), (n2, mu2, C2), (n3, mu3, C3)], 1)]
    moment = sum((x.scatter + x.size * x.mean * x.mean.T for x in samples), sp.ZeroMatrix(p, p)) / (n1 + n2 + n3)
    w1, w2, _ = ((moment + lam * I).inv() * x.mean * x.size / (n1 + n2 + n3) for x in samples)
    return squared(w1 - w2, C1)


def _tasks():
    data = [mu * rs.ones(size).T + rs.gaussian_matrix(f"Z{size}", p, size) for mu, size in ((mu1, n1), (mu2, n2))]
    return *(x * x.T / p + (lam + gamma) * I for x in data), *(x * rs.ones(x.cols) / p for x in data)


def two_tasks():
    A1, A2, h1, h2 = _tasks()
    return squared((A2 - gamma**2 * A1.inv()).inv() * (h2 + gamma * A1.inv() * h1))


def two_tasks_in_blocks():
    A1, A2, h1, h2 = _tasks()
    both = sp.BlockMatrix([[A1, -gamma * I], [-gamma * I, A2]]).inv() * sp.BlockMatrix([[h1], [h2]])
    return squared(sp.BlockMatrix([[sp.ZeroMatrix(p, p), I]]) * both)


def sketch():
    errors = ((Z * P * Z.T).inv() * Z * P * (Z.T * beta + noise) - beta for P in (G.T * (G * G.T).inv() * G, 1))
    return squared(next(errors)) / squared(next(errors))


def portfolio():
    ones = rs.ones(p)
    return rs.dot(ones, C.inv() * ones) / rs.dot(ones, rs.sample("R", n, beta, C).covariance.inv() * ones)


def ridge(metric=C):
    return squared((X * X.T / n + lam * I).inv() * X * (X.T * beta + noise) / n - beta, metric)


def covariate_shift():
    return ridge(C1)


def ridge_lda():
    first, second = rs.sample("X1", n1, mu1, C1), rs.sample("X2", n2, mu2, C2)
    w = ((first.scatter + second.scatter) / (n1 + n2 - 2) + lam * I).inv() * (first.mean - second.mean)
    return rs.dot(mu1 - (first.mean + second.mean) / 2, w) / sp.sqrt(squared(w, C1))


def fine_tuning():
    source = rs.gaussian_matrix("Z0", p, m)
    start = (source * source.T / m + gamma * I).inv() * source * source.T * mu1 / m
    return squared(start + (Z * Z.T / n + lam * I).inv() * Z * (Z.T * (beta - start) + noise) / n - beta)


def mmse_receiver():
    h = rs.gaussian("h", 0, C)
    w = (X * X.T / n + lam * I).inv() * h
    return rs.dot(w, h) ** 2 / (n * squared(w, X * X.T / n + sigma**2 * I))


# The sizes at which each is defined, where they are not the usual ones.
SIZES = {minimum_norm: {"n": 0.5}}
HARDEST = minimum_norm, random_features, three_classes, two_tasks, two_tasks_in_blocks, sketch, portfolio
OTHERS = ridge, covariate_shift, ridge_lda, fine_tuning, mmse_receiver
