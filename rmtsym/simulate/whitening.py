"""Quadratic forms x_i* C^-1 x_i / p of a weighted scatter C = (1/n) sum_i d_i x_i x_i*, for changing weights d."""

import numpy as np
from scipy.linalg import blas, get_lapack_funcs, lapack

from ..core.errors import InputError
from .arrays import squared_norms

# Bounds on the condition number of a Gram matrix, by the precision in which it is factorised.
_SINGLE_CONDITION = 1e3
_DOUBLE_CONDITION = 1e14
_TRUSTED_CONDITION = 1e2
_SMALL = 20_000
# By NumPy's code for the type: single and double precision, real and then complex.
_ROUTINES = {
    "f": (blas.ssyrk, blas.strmm, lapack.spotrf, lapack.strtri),
    "d": (blas.dsyrk, blas.dtrmm, lapack.dpotrf, lapack.dtrtri),
    "F": (blas.cherk, blas.ctrmm, lapack.cpotrf, lapack.ctrtri),
    "D": (blas.zherk, blas.ztrmm, lapack.zpotrf, lapack.ztrtri),
}


class Whitener:
    """Holds the directions of the rows in coordinates that it changes at will, since the forms do not depend on them.

    Each call leaves the rows white for the weights that it was given. The next Gram matrix is then close to the
    identity, and the forms keep their relative accuracy whatever the units and the tails of the data.
    """

    def __init__(self, data: np.ndarray, count: int, tol: float) -> None:
        """`data` has no zero row, and `count` is the divisor n. `error` will bound the relative error of the forms."""
        self._count, self._tol = count, tol
        self._double, self.log_norms = _directions(data)
        self._single_type = np.complex64 if np.iscomplexobj(data) else np.float32
        self._rows = self._double.astype(self._single_type)
        self._roots = np.ones(len(data))
        self.single = True
        self.error = np.inf
        self._full_rank = False

    def use_double(self) -> None:
        """Go on in double precision, from rows that single precision has not touched."""
        self._rows, self._roots, self.single = self._double, np.ones(len(self._roots)), False
        if self._full_rank:
            return
        self._pass()
        if self._condition > _DOUBLE_CONDITION:
            raise InputError(
                f"The data are rank deficient: the {self._rows.shape[1]} columns are linearly dependent to working "
                "precision, so no invertible scatter exists. Drop the redundant columns."
            )

    def forms(self, weights: np.ndarray) -> np.ndarray:
        """The forms of the directions when they carry `weights`."""
        is_small = self._rows.size <= _SMALL
        if self.single and is_small and self._full_rank:
            self.use_double()  # which costs no more at this size
        if self.error < np.inf and not is_small:
            ratios = weights / self._roots**2
            middle = (ratios.max() + ratios.min()) / 2
            change = ratios.max() / middle - 1
            error = change * (change + 2e-6)  # the second order, and the rounding of the first
            if error < self._tol / 2:
                self.error = error
                return (self._forms * (1 + change) - self._decrease((ratios - ratios.min()) / middle)) / middle
        roots = np.sqrt(weights)
        self._rows *= (roots / self._roots).astype(self._rows.dtype, copy=False)[:, None]
        self._roots = roots
        forms = self._pass()
        if self.single and self._condition > _SINGLE_CONDITION:
            self.use_double()
            return self.forms(weights)
        self._full_rank = True
        return forms

    def _decrease(self, changes: np.ndarray) -> np.ndarray:
        """How much the forms fall, to first order, when the weights rise by small shares. Single precision will do."""
        columns = self._rows.astype(self._single_type).T
        herk, trmm, _, _ = _ROUTINES[columns.dtype.char]
        # y*Ey = 2 Re y*Ly, where L is the lower triangle of E with half its diagonal.
        lower = herk(2 / self._count, columns * np.sqrt(changes).astype(np.float32), lower=1)
        lower.flat[:: len(lower) + 1] /= 2
        return np.vecdot(trmm(1.0, lower, columns, lower=1).T, columns.T).real / (len(lower) * self._roots**2)

    def _pass(self) -> np.ndarray:
        columns = self._rows.T
        p = len(columns)
        herk, trmm, potrf, trtri = _ROUTINES[columns.dtype.char]
        gram = herk(1 / self._count, columns, lower=1)
        diagonal = gram.diagonal().real.astype(float, copy=False)
        factor, failed = potrf(gram, lower=1, clean=0)
        if failed:
            # A shifted factor gives wrong forms but better coordinates, from which the next pass succeeds.
            shift = 16 * p * np.finfo(gram.dtype).eps * diagonal.sum()
            factor, _ = potrf(gram + (shift * np.eye(p)).astype(gram.dtype), lower=1, clean=0)
        inverse, _ = trtri(factor, lower=1, overwrite_c=1)
        # The mean variance inflation factor, which is 1 for orthogonal columns of any length.
        self._condition = np.inf if failed else float(squared_norms(inverse.T).dot(diagonal)) / p
        self.error = np.inf if self.single or self._condition > _TRUSTED_CONDITION else 0.0
        self._rows = trmm(1.0, inverse, columns, lower=1, overwrite_b=1).T
        self._forms: np.ndarray = squared_norms(self._rows) / (p * self._roots**2)
        return self._forms


def in_their_span(rows: np.ndarray) -> np.ndarray:
    """Fewer rows than columns, in an orthonormal basis of their span. Each keeps its relative accuracy."""
    count, p = rows.shape
    if count >= p:
        return rows
    (geqrt,) = get_lapack_funcs(["geqrt"], [rows])
    return np.tril(geqrt(min(count, 32), rows.T)[0][:count].T)


def _directions(data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows of unit norm in balanced units, and the logarithms of the norms divided out."""
    sizes = np.abs(data)
    peaks = sizes.max(axis=1)
    units = (peaks.min() / peaks) @ sizes
    if not units.all():
        raise InputError(f"The data are rank deficient: column {int(np.argmin(units))} is zero. Drop it.")
    rows = np.divide(data, peaks[:, None], out=sizes if sizes.dtype == data.dtype else None)
    rows *= peaks.min() / units
    norms = np.sqrt(squared_norms(rows))
    rows /= norms[:, None]
    return rows, np.log(norms) + np.log(peaks)
