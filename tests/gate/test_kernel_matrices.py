"""Random entries for rs.kernel_equivalent, against the spectrum of the plain NumPy matrix.

An entry is a sum of functions of the inner product, the distance or the cosine, with derivatives that may grow with p.
The bulk is compared by its Stieltjes transform, which the few outliers hardly move.
"""

from typing import NamedTuple

import numpy as np
import sympy as sp
from gate.outcomes import run_gate
from hypothesis import strategies as st

import rmtsym as rs

P = 500
# Each takes NumPy or SymPy. An argument is 0 where it gathers, if tr C = p.
ARGUMENTS = {
    "inner": lambda xx, zz, xz, lib: xz,
    "distance": lambda xx, zz, xz, lib: (xx + zz - 2 * xz) / 2 - 1,
    "cosine": lambda xx, zz, xz, lib: xz / lib.sqrt(xx * zz),
    "scaled": lambda xx, zz, xz, lib: xz * (xx + zz) / 2,
}
FUNCTIONS = {
    "t": lambda t, lib: t,
    "t^2": lambda t, lib: t**2,
    "t^3": lambda t, lib: t**3,
    "He3": lambda t, lib: t**3 - 3 * t,
    "exp": lambda t, lib: lib.exp(-t),
    "sin": lambda t, lib: lib.sin(t),
    "cos": lambda t, lib: lib.cos(t),
    "tanh": lambda t, lib: lib.tanh(t + 1),
    "ratio": lambda t, lib: 1 / (1 + (t + 1) ** 2),
    "log": lambda t, lib: lib.log(2 + t + t**2),
    "root": lambda t, lib: lib.sqrt(1 + t**2),
}
NORMALISATIONS = {"none": None, "laplacian": lambda K, a, b, d: d * K / (a * b) ** 0.5}


class Term(NamedTuple):
    """factor p^(-quarters/4) function(width p^(quarters/4) argument)"""

    function: str
    factor: int
    width: int
    quarters: int


class Case(NamedTuple):
    argument: str
    terms: list[Term]
    equal_norms: bool
    matrix: str
    levels: tuple[float, float]
    n: int

    def entry(self, xx, zz, xz, p, lib):
        t, root = ARGUMENTS[self.argument](xx, zz, xz, lib), lib.sqrt(lib.sqrt(p))
        parts = (a * FUNCTIONS[name](width * root**k * t, lib) / root**k for name, a, width, k in self.terms)
        return sum(parts) + (0 if self.matrix == "centred" else 8)


terms = st.builds(
    Term,
    st.sampled_from(list(FUNCTIONS)),
    st.sampled_from([1, -1, 2, -3]),
    st.sampled_from([1, 1, 2, 8]),
    st.sampled_from([0, 0, 0, 1, 2]),
)
cases = st.builds(
    Case,
    st.sampled_from(list(ARGUMENTS)),
    st.lists(terms, min_size=1, max_size=2),
    st.booleans(),
    st.sampled_from(["centred", "centred", "centred", "plain", "laplacian"]),
    st.sampled_from([(1, 1), (0.5, 1.5)]),
    st.sampled_from([300, 500]),
)


def kernel_matrices(case):
    n, levels, normalisation = case.n, np.repeat(case.levels, P // 2), NORMALISATIONS.get(case.matrix)
    found = rs.kernel_equivalent(
        lambda x, z: case.entry(*(rs.dot(*pair) / x.rows for pair in ((x, x), (z, z), (x, z))), x.rows, sp),
        normalisation,
        case.matrix == "centred",
        case.equal_norms,
    )
    points = np.random.default_rng(0).standard_normal((n, P)) * levels**0.5
    if case.equal_norms:
        points *= P**0.5 / np.linalg.norm(points, axis=1, keepdims=True)
    products = points @ points.T / P
    norms = np.diag(products)
    K = case.entry(norms[:, None], norms, products, P, np)
    if normalisation:
        K = normalisation(K, K.mean(axis=0)[:, None], K.mean(axis=0), K.mean())
    K = K - float(rs.evaluate(found.shift, {"C": levels, "p": P})) * np.eye(n)
    eigenvalues = np.linalg.eigvalsh(K)

    values = {"C": levels, "n": n, "kappa": 0.25, "t": 0, "q": 0, "mu": 0, "v": 0, "psi": 0, "S": norms - 1}
    width = np.subtract(*np.quantile(eigenvalues, [0.85, 0.15])) / 2
    z = np.median(eigenvalues) + width * np.array([1j, 2 + 1j, -2 + 1j])
    size, place = found.matrix.rows, sp.Symbol("z")
    limit = rs.equivalent(rs.tr((found.matrix - place * sp.Identity(size)).inv()) / size)
    gaps = rs.evaluate(limit, values | {place: z}) / np.mean(1 / (eigenvalues[:, None] - z), axis=0) - 1
    # The guard allows 5% in the width of the bulk and 10% of it in its centre, and one sample adds a little.
    assert np.abs(gaps).max() < 0.12, gaps


def test_kernel_matrices():
    run_gate(cases, kernel_matrices, count=8, least_right=0.4)
