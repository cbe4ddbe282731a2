"""The formulas that a result displays, evaluated in plain NumPy. Nothing here uses the solver or the evaluator."""

from functools import reduce
from operator import matmul

import numpy as np
import scipy.linalg
import scipy.optimize
import sympy as sp


def value_of(expr, known):
    """`known` has numbers and arrays by name."""

    def of(node):
        kind, args = type(node).__name__, node.args
        if isinstance(node, sp.Symbol | sp.MatrixSymbol):
            return known[node.name]
        if hasattr(node, "definition"):
            return of(node.definition)
        if isinstance(node, sp.MatrixBase):
            return np.array([of(entry) for entry in node]).reshape(node.shape)
        if node.is_number:
            return complex(node) if node.has(sp.I) else float(node)
        if isinstance(node, sp.MatMul):
            scale, factors = node.as_coeff_matrices()
            return of(scale) * reduce(matmul, map(of, factors))
        if isinstance(node, sp.MatPow):
            power = np.linalg.matrix_power if node.exp.is_Integer else scipy.linalg.fractional_matrix_power
            return power(of(node.base), int(node.exp) if node.exp.is_Integer else float(node.exp))
        if kind == "Mean":
            low, high = map(float, node.law.support)  # the tests draw from uniform laws
            points, weights = np.polynomial.legendre.leggauss(20)
            points = low + (high - low) * (points + 1) / 2
            return weights @ [value_of(node.integrand, known | {node.variable.name: x}) for x in points] / 2
        if kind == "Embedding":
            sizes, k = [int(of(size)) for size in args[0]], int(args[1])
            return np.vstack([np.eye(size, sizes[k]) * (i == k) for i, size in enumerate(sizes)])
        parts = [of(arg) for arg in args]
        rules = {
            "Add": lambda: sum(parts),
            "MatAdd": lambda: sum(parts),
            "Mul": lambda: np.prod(parts),
            "Pow": lambda: parts[0] ** parts[1],
            "Transpose": lambda: parts[0].T,
            "DiagonalPart": lambda: np.diag(np.diagonal(parts[0])),
            "Identity": lambda: np.eye(int(parts[0])),
            "Ones": lambda: np.ones((int(parts[0]), 1)),
            "Tr": lambda: np.trace(parts[0]),
            "LogDet": lambda: np.linalg.slogdet(parts[0])[1],
            "Dot": lambda: (parts[0].T @ parts[1]).item(),
            "Entry": lambda: (parts[0].T @ parts[1]).item(),
        }
        if kind in rules:
            return rules[kind]()
        number = complex(node.func(*map(sp.sympify, parts)))
        return number if number.imag else number.real

    return of(expr)


def solved(values, equations, definitions, known, start):
    """`values` at the root of `equations` that is found from `start`, which says only which root is meant."""
    names, count = [line.lhs.name for line in equations], len(equations)
    is_complex = any(np.iscomplexobj(x) for x in start)

    def state(x):
        point = known | dict(zip(names, x[:count] + 1j * x[count:] if is_complex else x, strict=True))
        for line in definitions:
            point[str(line.lhs)] = value_of(line.rhs, point)
        return point

    def gaps(x):
        point = state(x)
        gap = np.array([value_of(line.rhs, point) - point[line.lhs.name] for line in equations])
        return np.r_[gap.real, gap.imag] if is_complex else gap.real

    x = 1.01 * (np.r_[np.real(start), np.imag(start)] if is_complex else np.array(start, dtype=float))
    point = state(scipy.optimize.root(gaps, x, tol=1e-12).x if count else x)
    return [value_of(value, point) for value in values]


def displayed(limit, values):
    """The value from the attributes of `limit`, and from the lines that it prints. Matrices must be given in full."""
    known = {getattr(key, "name", key): value for key, value in values.items()}
    known |= {name: value[:, None] for name, value in known.items() if np.ndim(value) == 1}
    start = list(limit.fixed_point(values).values())
    printed = limit.as_printed[0]
    return [
        *solved([limit.value], limit.equations, limit.definitions, known, start),
        *solved(printed.values, printed.equations, printed.definitions, known, start),
    ]
