"""The training error of ridge regression on random Fourier features (section 5.5)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-fourier-features", "Random Fourier features", source=BOOK, section="5.5")

p, n, N = sp.symbols("p n N", positive=True, integer=True)
X, y, ridge = rs.matrix("X", p, n), rs.vector("y", n), sp.Symbol("lambda", positive=True)
W = rs.gaussian_matrix("W", N, p)
cosines, sines = rs.entrywise("cos", W * X), rs.entrywise("sin", W * X)
residuals = ridge * ((cosines.T * cosines + sines.T * sines) / n + ridge * sp.Identity(n)).inv() * y
error = rs.equivalent(rs.dot(residuals, residuals) / n)

d.text(
    rs.Prose(
        r"Fit the targets $y$ of $n$ given points of bounded norm, the columns of $X$, with the ridge $\lambda$, on "
        r"the cosines and sines of $N \asymp n$ random projections. The mean squared error $L$ on those points is not "
        r"that of the Gaussian kernel: the kernels of the cosines and of the sines each get a weight of their own."
    )
)
d.show(error)
labels = np.resize([1.0, -1.0], 200)
points = (np.random.default_rng(0).standard_normal((100, 200)) + labels / 5) / 10
found = d.check_equivalent(error, {X: points, y: labels, N: 75}, at={"lambda": 0.05}, show=False)
caption = rs.Prose(r"200 points of two classes in dimension 100, and $N = 75$.")
d.curve(found, "lambda", np.geomspace(1e-3, 10, 9), "training error", caption=caption, points=9, calls=2)
