"""Linear systems that are known by their products alone, for a batch of them. Vectors lie in the last axis."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.arithmetic import DOUBLES, Arithmetic

# Takes vectors of shape (systems, any number, unknowns).
Operator = Callable[[Any], Any]
# Up to this size the matrix is written out. Past the other, a system counts as having no solution.
_SMALL, _MOST_STEPS = 16, 400


def solve(operator: Operator, rough: Operator, rights: Any, scales: Any, tolerance: Any, numbers: Arithmetic) -> Any:
    """The solution for each row of `rights`, whose entries are about as large as `scales`; NaN where there is none.

    In doubles the residual falls by the factor `tolerance`. In other numbers the solution is refined to their
    precision, with `rough`, the same operator in doubles.
    """
    count, size = rights.shape
    if size <= _SMALL:
        matrices = operator(np.eye(size, dtype=int) * scales[:, None]).mT / scales[..., None]
        return numbers.solve(matrices, (rights / scales)[..., None])[..., 0] * scales
    units = scales.astype(float)

    def scaled(vectors: Any) -> Any:
        return rough((vectors * units)[:, None])[:, 0] / units

    if numbers is DOUBLES:
        return gmres(scaled, rights / units, tolerance) * units
    solution = 0 * rights
    for _ in range(1 + numbers.digits // 10):
        residual = (rights - operator(solution[:, None])[:, 0]) / scales
        sizes = np.maximum(abs(residual).max(axis=1, keepdims=True), numbers.epsilon**4)
        step = gmres(scaled, (residual / sizes).astype(complex), np.full(count, 1e-13))
        solution = solution + numbers.lift(step if step.imag.any() else step.real) * sizes * scales
    return solution


def gmres(operator: Operator, rights: Any, tolerance: Any) -> Any:
    """Without restarts. The Jacobian of a profile has few large eigenvalues, so few steps are needed."""
    count, size = rights.shape
    norms = np.linalg.norm(rights, axis=1)
    vector = rights / np.where(norms > 0, norms, 1)[:, None]
    image = operator(vector)
    basis = np.empty((count, 8, size), np.result_type(image, vector))
    # The columns of the Hessenberg matrix, and its left null vector, whose length is the fall of the residual.
    columns, null, lengths = [], np.ones((count, 1), basis.dtype), np.where(norms > 0, 0, 1)
    for step in range(min(size, _MOST_STEPS)):
        if step == basis.shape[1]:
            basis = np.concatenate([basis, np.empty_like(basis)], axis=1)
        basis[:, step] = vector
        known, shares = basis[:, : step + 1], 0
        for _ in range(2):  # the second pass restores what rounding has lost of the orthogonality
            more = (known @ image.conj()[..., None])[..., 0].conj()
            image, shares = image - (more[:, None] @ known)[:, 0], shares + more
        height = np.maximum(np.linalg.norm(image, axis=1), 1e-30)
        columns.append(np.column_stack([shares, height]))
        null = np.column_stack([null, np.where(lengths > 0, 0, -(null * shares).sum(axis=1) / height)])
        lengths = np.where((lengths == 0) & ~(np.linalg.norm(null, axis=1) * tolerance < 1), step + 1, lengths)
        if lengths.all():
            break
        vector = np.where(lengths[:, None] > 0, 0, image / height[:, None])
        image = operator(vector)
    hessenberg = np.zeros((count, len(columns) + 1, len(columns)), basis.dtype)
    for step, column in enumerate(columns):
        hessenberg[:, : step + 2, step] = column
    solutions = np.full((count, size), np.nan, basis.dtype)
    solutions[norms == 0] = 0
    for length in np.unique(lengths[lengths > 0]):
        rows = np.flatnonzero(
            (lengths == length) & (norms > 0) & np.isfinite(hessenberg[:, :, :length]).all(axis=(1, 2))
        )
        if rows.size:
            unitary, triangle = np.linalg.qr(hessenberg[rows, : length + 1, :length])
            weights = DOUBLES.solve(triangle, unitary[:, :1].conj().mT * norms[rows, None, None])
            solutions[rows] = (weights.mT @ basis[rows, :length])[:, 0]
    return solutions
