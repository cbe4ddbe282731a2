"""Whether a covariance that is written as a formula is one at the values, in any dimension."""

import numpy as np
import sympy as sp

from ..core.laws import Atoms
from ..symbolic.algebra.lowering import lower
from ..symbolic.algebra.polynomial import Polynomial
from ..symbolic.algebra.words import Word
from .evaluator import Evaluator
from .exact_arrays import doubles, is_hermitian
from .stacks import Stack

_SLACK = 1e-12  # next to the terms of the matrix, an eigenvalue this small is a rounding error


def is_semidefinite(matrix: sp.MatrixExpr, run: Evaluator) -> bool:
    """Outer products are kept apart: D + U K U* with D > 0 has the signs of 1 + K U* D^-1 U, which is small."""
    bulk, outer = _split(lower(matrix))
    terms = [_eigenvalues(run.matrix(term), run) for term in getattr(bulk, "args", ()) if bulk.is_MatAdd]
    spectrum = _eigenvalues(run.matrix(bulk), run)
    if np.iscomplexobj(spectrum):
        return False
    slack = _SLACK * max(np.abs(each).max() for each in (spectrum, *terms))
    if not outer:
        return bool(spectrum.min() >= -slack)
    vectors = list(dict.fromkeys(word for pair in outer for word in pair))
    weights = np.array([[run.scalar(outer.get((u, v), sp.S.Zero)) for v in vectors] for u in vectors], dtype=object)
    if not is_hermitian(weights := doubles(weights)):
        return _is_semidefinite_whole(matrix, run, slack)
    if spectrum.min() >= -slack and np.linalg.eigvalsh(weights).min() >= 0:
        return True
    if spectrum.min() > slack or not spectrum.any():
        columns = [run.matrix(Polynomial.of_word(word).expr()) for word in vectors]
        images = [run.matrix(bulk).inverse() @ column for column in columns] if spectrum.any() else columns
        gram = doubles(np.array([[u.conjugate().inner(v) for v in images] for u in columns], dtype=object))
        small = np.linalg.eigvals(weights @ gram).real
        return bool(small.min() + spectrum.any() >= -_SLACK * (np.abs(weights) @ np.abs(gram)).max())
    return _is_semidefinite_whole(matrix, run, slack)


def _is_semidefinite_whole(matrix: sp.MatrixExpr, run: Evaluator, slack: float) -> bool:
    whole = _eigenvalues(run.matrix(matrix), run)
    return not np.iscomplexobj(whole) and bool(whole.min() >= -slack - _SLACK * whole.max())


def _split(matrix: Polynomial) -> tuple[sp.MatrixExpr, dict[tuple[Word, Word], sp.Expr]]:
    """The terms that are no outer product, and the weight of u v* for each pair of vectors."""
    bulk, outer = {}, dict[tuple[Word, Word], sp.Expr]()
    for (atoms, word), value in matrix.terms.items():
        if cut := next((i for i, part in enumerate(word[:-1], 1) if part.is_column), 0):
            pair = word[:cut], tuple(part.H for part in reversed(word[cut:]))
            outer[pair] = outer.get(pair, 0) + Polynomial.scalar(value, atoms).expr()
        else:
            bulk[atoms, word] = value
    return Polynomial(bulk, matrix.shape).expr(), outer


def _eigenvalues(stack: Stack, run: Evaluator) -> np.ndarray:
    """Those of a function of a law are taken at its atoms, or on a grid over its support."""
    entry = stack.blocks.flat[0]
    if stack.blocks.size == 1 and len(getattr(entry, "free_symbols", ())) == 1:
        [variable] = entry.free_symbols
        law = run.spectra[variable]
        low, high = (float(end) for end in law.support)
        low, high = max(low, min(1e-30, high / 2)), min(high, max(1e30, 2 * low))
        grid = [*np.geomspace(low, high, 61), *np.linspace(low, high, 61)]
        points = law.values if isinstance(law, Atoms) else grid
        return doubles(np.array([entry.xreplace({variable: sp.Float(point)}) for point in points], dtype=object))
    blocks = doubles(stack.blocks)
    return blocks if np.iscomplexobj(blocks) and not is_hermitian(blocks) else np.linalg.eigvalsh(blocks)
