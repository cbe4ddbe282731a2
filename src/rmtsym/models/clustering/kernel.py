"""rs.KernelClustering: where the class eigenvalue of a kernel matrix lies, and how much its eigenvector knows."""

from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import InputError, NotComputable
from ...core.latex import latex
from ...core.parse import exact, formula, positive
from ...core.steps import Steps
from ...core.values import Blocks
from ...numeric.digits import Digits, check_digits
from ...numeric.evaluate import evaluate
from ...numeric.spectra.expression import MatrixSpectrum, spectrum
from . import theory as th
from .expansion import ENTRIES, f0, f1, f2
from .reduction import reduction

MATRICES = tuple(ENTRIES)
# The share of the bulk's variance that may be left out. It moves the edge by less than 1%.
_NEGLECTED = sp.Rational(1, 64)


class KernelClustering:
    """Spectral clustering of two Gaussian classes with K_ij = f(|x_i - x_j|^2/p).

    `kernel` is a formula in t, or (f, f', f'') at tau = 2 tr C/p. The classes have `sizes` points, and differ by
    `mean_gap2` = |mu|^2, `trace` = tr dC and `square` = q. `covariance` holds the eigenvalues of their mean C, in
    equal shares, and mu and dC are spread evenly over them. Eigenvalues are those of `matrix`, less f(0) - f(tau).
    """

    def __init__(
        self,
        kernel: object,
        p: Any,
        sizes: object,
        mean_gap2: object = 0,
        trace: object = 0,
        square: object = None,
        covariance: object = 1,
        equal_norms: bool = False,
        matrix: str = "centred",
    ) -> None:
        counts = [positive(size, "a class size") for size in np.ravel(np.array(sizes, dtype=object))]
        levels = [positive(level, "an eigenvalue of C") for level in np.ravel(np.array(covariance, dtype=object))]
        p = positive(p, "p")
        if len(counts) != 2 or not all(size.is_Integer for size in [*counts, p]) or min(p, *counts) < 2:
            raise InputError(f"p and the two class sizes must be whole numbers above 1; got {p} and {counts}")
        if not levels or p % len(levels):
            raise InputError(f"p = {p} must be a multiple of the number of eigenvalues of C, which is {len(levels)}")
        if matrix not in MATRICES:
            raise InputError(f"matrix must be one of {', '.join(MATRICES)}, not {matrix!r}")
        gap2, t = exact(mean_gap2, "mean_gap2"), exact(trace, "trace")
        q = t**2 / p if square is None else exact(square, "square")
        if gap2 < 0 or q < t**2 / p:
            raise InputError(f"mean_gap2 cannot be negative, and square is at least trace^2/p = {t**2 / p}")
        if equal_norms and t:
            raise InputError("data of equal norms have no difference of traces: give trace=0 and the traceless square")

        n, share = sum(counts), p // len(levels)
        trace_C, trace_C2 = (share * sum(level**k for level in levels) for k in (1, 2))
        if abs(t) > trace_C / 4:
            raise NotComputable(
                f"the traces differ by more than tr C/4 = {float(trace_C / 4):g}, so the distances do not gather at "
                "one tau and the expansion fails; the norms alone tell the classes apart"
            )
        balance = counts[0] * counts[1] / n**2
        # tr C1 C2 = tr C^2 - balance q cannot be negative.
        self._largest_square = trace_C2 / balance
        if q > self._largest_square:
            raise InputError(f"no two covariances with this mean have a square above {float(self._largest_square):g}")
        self.derivatives = _derivatives(kernel, 2 * trace_C / p)
        scalars = dict(zip((f0, f1, f2), self.derivatives, strict=True))
        scalars |= {th.p: p, th.n: n, th.trace_C: trace_C, th.trace_C2: trace_C2, th.q: q, th.balance: balance}
        if self.derivatives[1] > 0:
            raise NotComputable("f'(tau) is positive, so the means make the least eigenvalue; use -f as the kernel")
        if matrix != "centred" and not self.derivatives[0] > 0:
            raise NotComputable(f"the {matrix} matrix needs f(tau) > 0")
        self._kind = bool(equal_norms), matrix
        self._coefficients = th.coefficients(*self._kind)
        found = {symbol: value.xreplace(scalars) for symbol, value in self._coefficients.values.items()}
        if not equal_norms:
            if not found[th.w] < self._coefficients.linear.xreplace(scalars):
                raise NotComputable(
                    "on raw data with f'(tau) this small, the spread of the norms decides the spectrum and hides the "
                    "classes; rescale the points, and set equal_norms"
                )
            found[th.w] = sp.S.Zero
        if not found[th.A] and not found[th.w]:
            raise NotComputable(
                "f'(tau) and f''(tau) are both 0, so the expansion has no term that carries the classes"
            )
        self._largest_gap2 = np.inf
        if found[th.w]:
            # In the smaller class, the Wigner term's variance is really w (1 + balance (c q/tr C^2)^2), c = max n_a/n.
            variance = found[th.w] + self._coefficients.linear.xreplace(scalars)
            covered = trace_C2 * n / max(counts) * sp.sqrt(_NEGLECTED * variance / (found[th.w] * balance))
            self._largest_square = min(self._largest_square, covered)
            # Centred classes of unequal sizes have second moments that differ, which adds (c1 - c2)^2 |mu|^4 to q.
            if quartic := abs(found[th.Q]) * balance * (counts[0] - counts[1]) ** 2 / (n * p**2):
                self._largest_gap2 = float(sp.sqrt(_NEGLECTED * sp.sqrt(variance) / quartic))
        self._check_square(q, "square")
        self._check_gap2(gap2, "mean_gap2")

        self._terms = {"gram": found[th.A] != 0, "wigner": found[th.w] != 0, "norms": found[th.F] != 0 and t != 0}
        self._terms |= {"means": found[th.A] != 0 and gap2 != 0, "covariances": found[th.Q] != 0 and q != 0}
        # The noise has no preferred direction among the points, so v and psi may be two coordinate axes.
        self._values: dict[Any, Any] = found | {
            th.p: p, th.n: n, th.gap2: gap2, th.t: t, th.q: q, th.balance: balance,
            th.C: Blocks(levels, [share] * len(levels)),
            th.direction: Blocks([1 / sp.sqrt(p)], [p]), th.v: Blocks([1, 0], [1, n - 1]),
            th.psi: Blocks([0, sp.sqrt(n * th.norm_moments().variance.xreplace(scalars)), 0], [1, 1, n - 2]),
        }  # fmt: skip

    def spectrum(self) -> MatrixSpectrum:
        """The bulk."""
        return self._bulk

    def edge(self, digits: int | None = None) -> Any:
        """The upper end of the bulk."""
        return self._bulk.support(digits)[-1][1]

    def spike(self, digits: int | None = None) -> Any:
        """The largest eigenvalue that can carry the classes, which is the edge below the threshold."""
        return self._number(self._model().location(), digits) if self._has_signal else self.edge(digits)

    def alignment(self, digits: int | None = None) -> Any:
        """The squared cosine between its eigenvector and the centred class indicator."""
        if not self._has_signal:
            return 0.0 if digits is None else Digits("0")
        return self._number(self._model().overlap(th.v), digits)

    def norm_spike(self, digits: int | None = None) -> Any:
        """On raw data with equal traces, an eigenvalue that carries only the norms. It can exceed the class spike."""
        if self._terms["norms"] or not self._values[th.F]:
            return None
        place = self._number(self._model(means=False, covariances=False, norms=True).location(), digits)
        return place if float(place) > self.edge() * (1 + 1e-12) else None

    def threshold(self, quantity: str = "mean_gap2", digits: int | None = None) -> Any:
        """The `mean_gap2` or the `square` at which the spike leaves the bulk, with everything else as it is."""
        if quantity not in ("mean_gap2", "square"):
            raise InputError(f"a threshold is that of 'mean_gap2' or of 'square', not of {quantity!r}")
        term, symbol, factor = ("means", th.gap2, th.A) if quantity == "mean_gap2" else ("covariances", th.q, th.Q)
        others = self._terms | {term: False}
        if any(others[name] for name in ("means", "covariances", "norms")):
            rest = th.model(**others)
            if self._number(rest.overlap(th.v), None):
                return 0.0 if digits is None else Digits("0")
        check = self._check_gap2 if quantity == "mean_gap2" else self._check_square
        if not self._values[factor] > 0:
            if quantity == "mean_gap2":
                check(np.inf, "the threshold")
            return np.inf if digits is None else Digits("inf")
        if quantity == "square" and self._terms["norms"]:
            raise NotComputable(
                "with a difference of traces, square also changes the noise; compare alignments instead"
            )
        found = self._number(self._model(**{term: True}).threshold(symbol), digits)
        check(found, "the threshold")
        return found

    @property
    def steps(self) -> Steps:
        result = self._model() if self._has_signal else self._bulk
        return Steps([*reduction(*self._kind, result.matrix), *result.steps])

    def latex(self) -> str:
        return rf"z_+ = {self.edge():.6g}, \quad \lambda = {self.spike():.6g}, \quad \zeta = {self.alignment():.6g}"

    def _repr_latex_(self) -> str:
        return f"${latex(self)}$"

    def __repr__(self) -> str:
        return f"Kernel clustering: edge {self.edge():.6g}, spike {self.spike():.6g}, alignment {self.alignment():.6g}"

    @cached_property
    def _bulk(self) -> MatrixSpectrum:
        return spectrum(th.matrix(self._terms["gram"], self._terms["wigner"]), self._values)

    @property
    def _has_signal(self) -> bool:
        return self._terms["means"] or self._terms["covariances"] or self._terms["norms"]

    def _check_square(self, square: Any, name: str) -> None:
        if float(square) > float(self._largest_square):
            raise NotComputable(
                f"{name} is beyond tr dC^2 = {float(self._largest_square):g}, the most that the formulas cover here: "
                "past it the noise differs between the classes, or there are no such covariances"
            )

    def _check_gap2(self, gap2: Any, name: str) -> None:
        if float(gap2) > self._largest_gap2:
            raise NotComputable(
                f"{name} is beyond |mu|^2 = {self._largest_gap2:g}, the most that the formulas cover here: with equal "
                "norms and unequal classes, the means then act through f''(tau) too"
            )

    def _model(self, **terms: bool) -> Any:
        return th.model(**self._terms | terms)

    def _number(self, quantity: Any, digits: int | None) -> Any:
        return evaluate(quantity, self._values, None if digits is None else check_digits(digits))


def _derivatives(kernel: object, tau: sp.Expr) -> tuple[sp.Expr, ...]:
    if isinstance(kernel, str):
        t = sp.Symbol("t", positive=True)
        f = formula(kernel, {"t": t}, "kernel")
        kernel = [f.diff(t, order).subs(t, tau) for order in range(3)]
    if not isinstance(kernel, list | tuple) or len(kernel) != 3:
        raise InputError(
            "kernel must be a formula in t, such as 'exp(-t/2)', or the three numbers f, f' and f'' at tau"
        )
    return tuple(exact(value, "a derivative of the kernel at tau") for value in kernel)
