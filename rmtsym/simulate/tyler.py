"""Tyler's weights for a small real sample, by Newton's method.

Let P project on the columns of the weighted data. The weights are Tyler's when every leverage h_i = P_ii is p/n, and
the derivative of log h_i in the log of weight j is 1{i = j} - P_ij^2/h_i. With few rows that matrix costs little, and
Newton's method takes less than half the passes of the general iteration.
"""

import math

import numpy as np
from scipy.linalg.blas import dgemm, sgemm, sgemv
from scipy.linalg.lapack import dpotrf, dtrtri

from .reweighting import SolvedWeights, largest

_MOST_ROWS, _MOST_PASSES = 400, 9
# A bound on the mean variance inflation of the directions, within which whitening loses no accuracy that counts.
_CONDITION = 1e2


def newton_weights(data: np.ndarray, tol: float) -> SolvedWeights | None:
    """Those for which the scatter has the trace p; or None, unless the data are plain and the method converges fast."""
    n, p = data.shape
    if n > _MOST_ROWS or data.dtype != float:
        return None
    squares = np.vecdot(data, data)
    if not largest(squares) < 1e150 > largest(1 / squares):
        return None
    roots = squares**-0.5
    columns, last = data.T * roots, math.inf
    for passes in range(1, _MOST_PASSES + 1):
        gram = dgemm(1.0, columns, columns, trans_b=1)
        factor, failed = dpotrf(gram, lower=1)
        inverse = dtrtri(factor, lower=1, overwrite_c=1)[0]
        if failed or (passes == 1 and np.vecdot(inverse.T, inverse.T).dot(gram.diagonal()) > _CONDITION * p):
            return None
        # The rows stay white from pass to pass, so the last Gram matrix is close to the identity.
        columns = dgemm(1.0, inverse, columns)
        leverages = np.vecdot(columns.T, columns.T)
        excess = leverages * (n / p)
        if (residual := largest(abs(excess - 1))) <= tol:
            weights = roots * roots
            weights *= n * p / weights.dot(squares)
            return SolvedWeights(np.log(weights), excess / weights, passes, residual)
        if not residual < last:
            return None
        # The step of each weight with the others held fixed, and then Jacobi's sweeps for their effect on one another.
        rest = 1 - leverages
        step = np.log(rest * (1 / (1 - p / n)) / excess)
        if passes > 1:
            step = _swept(columns, step, leverages * rest, residual)
        last = residual if passes > 1 else last
        change = np.exp(step * 0.5)
        roots *= change
        columns *= change
    return None


def _swept(columns: np.ndarray, step: np.ndarray, variances: np.ndarray, residual: float) -> np.ndarray:
    """Solves s = step + (P o P off its diagonal) s/(h (1 - h)) in single precision, to about the share `residual`."""
    single = columns.astype(np.float32)
    coupling = sgemm(1.0, single, single, trans_a=1)
    coupling *= coupling
    coupling.T.ravel()[:: len(step) + 1] = 0
    coupling /= variances.astype(np.float32)[:, None]
    found = first = step.astype(np.float32)
    for _ in range(min(9, 2 - round(math.log(residual, 4)))):
        found = sgemv(1.0, coupling, found, 1.0, first)
    return np.asarray(found, float)
