"""rs.KernelClustering: where the class eigenvalue of a kernel matrix lies, and how much its eigenvector knows."""

from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import InputError, NotComputable
from ...core.latex import latex
from ...core.parse import exact
from ...core.scalars import dot
from ...core.steps import Steps
from ...core.variables import GaussianMatrix
from ...numeric.digits import Digits, check_digits
from ...numeric.dyson.spikes import Spikes
from ...numeric.evaluate import evaluate
from ...numeric.spectra.expression import MatrixSpectrum, spectrum
from ...symbolic.kernel_matrices.blocks import A, B, E, F, S, a, theta, w
from ...symbolic.kernel_matrices.powers import norms
from ...symbolic.kernel_matrices.setting import kappa, mu, n, p, q, v
from . import theory
from .classes import Classes
from .expansion import check_expansion

ENDS = {"largest": 1, "least": -1}
# The share of the bulk's variance that may be left out. It moves the edge by less than 1%.
_NEGLECTED = sp.Rational(1, 64)
# On raw data, f'(tau) counts as small once the limit at a fixed f'(tau) leaves out this share of the bulk's variance.
_SMALL_SLOPE = sp.Rational(1, 8)
_NO_LIMIT = "on raw data with a small f'(tau), the edge of the bulk depends on the sample's norms and has no limit"


class KernelClustering:
    """Spectral clustering of two Gaussian classes with K_ij = f(|x_i - x_j|^2/p), or f of another `argument`.

    `kernel` is a formula in t, or (f, f', f'') at tau, where the argument gathers. The classes have `sizes` points, and
    differ by `mean_gap2` = |mu|^2, `trace` = tr dC and `square` = q. `covariance` holds the eigenvalues of their mean
    C, in equal shares, and mu and dC are spread evenly over them. Eigenvalues are those of `matrix`, less what its
    diagonal adds to all, and are counted from the `end` of the spectrum where the classes show. Where they have no
    limit they are refused, unless `approximate` asks for their values at typical norms.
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
        matrix: Any = "centred",
        *,
        argument: Any = "distance",
        regime: int | None = None,
        end: str | None = None,
        norm_variance: object = 1,
        approximate: bool = False,
    ) -> None:
        self._classes = classes = Classes(p, sizes, mean_gap2, trace, square, covariance)
        if equal_norms and classes.trace:
            raise InputError("data of equal norms have no difference of traces: give trace=0 and the traceless square")
        if end not in (None, *ENDS):
            raise InputError(f"end must be 'largest' or 'least', not {end!r}")
        if (spread := exact(norm_variance, "norm_variance")) < 0:
            raise InputError(f"norm_variance is a factor on a variance, so it cannot be {spread}")
        method = theory.Method(argument, matrix, bool(equal_norms))
        self._numbers = theory.Numbers(kernel, classes, method.equivalent(1))
        self.derivatives = self._numbers.derivatives
        if matrix != "centred" and not self.derivatives[0] > 0:
            raise NotComputable("a matrix that is not centred needs f(tau) > 0")
        self.regime = self._regime(method, regime)
        self.equivalent = method.equivalent(self.regime)

        scalars = {name: self._value(name) for name in self.equivalent.blocks.scalars}
        self._zeros = {name for name, value in scalars.items() if value == 0} | (set() if classes.gap2 else {mu})
        if not self._matrix().atoms(GaussianMatrix):
            raise NotComputable(
                "f'(tau) and f''(tau) are both 0, so the expansion has no term that carries the classes"
            )
        if regime is None:
            check_expansion(method, self._numbers, self.regime)
        # The norms carry the classes only if the traces differ.
        self._zeros |= set() if classes.trace else {F}
        self._has_norms = bool(scalars.get(F))
        self.depends_on_norms = self._matrix().has(S)
        self._is_refused = self.depends_on_norms and not approximate
        self.end = end or self._likely_end(scalars)
        # The least eigenvalues are the largest of minus the matrix. The Wigner part has a symmetric law.
        self._outward = {name: value * (1 if name in (a, w) else ENDS[self.end]) for name, value in scalars.items()}
        self._values = classes.values(spread, self.depends_on_norms) | scalars
        self._largest_square, self._largest_gap2 = self._range(scalars)
        self._check_square(classes.square, "square")
        self._check_gap2(classes.gap2, "mean_gap2")

    def spectrum(self) -> MatrixSpectrum:
        """The bulk."""
        return spectrum(self._matrix(off={mu, theta, F}), self._values)

    def resolvent(self, z: Any) -> Any:
        """v'(M - z)^-1 v for the centred unit class indicator v. Near the real axis, its imaginary part over pi shows
        how the alignment is spread over the eigenvalues, those of the bulk too."""
        return evaluate(theory.class_resolvent(self._matrix()), self._values | {theory.z: z})

    def edge(self, digits: int | None = None) -> Any:
        """Where the bulk ends."""
        self._require_limit()
        signal = theta if theta in self._outward else mu
        return self._eigenvalue(self._model(on=set() if self._has_signal() else {signal}).edge(), digits)

    def spike(self, digits: int | None = None, index: int = 0) -> Any:
        """The outermost eigenvalue that can carry the classes, or a further one. Below the threshold it is the edge."""
        self._require_limit(index)
        if not self._has_signal():
            return self.edge(digits)
        return self._eigenvalue(self._model().location(_inward(index)), digits)

    def alignment(self, digits: int | None = None, index: int = 0) -> Any:
        """The squared cosine between its eigenvector and the centred class indicator."""
        self._require_limit(index)
        if not self._has_signal():
            return _constant(0, digits)
        return self._number(self._model().overlap(v, _inward(index)), digits)

    def norm_spike(self, digits: int | None = None) -> Any:
        """On raw data with equal traces, an eigenvalue that carries only the norms. It can pass the class spike."""
        if self._classes.trace or not self._has_norms:
            return None
        model = self._model(on={F}, off={mu, theta})
        place, edge = (self._number(quantity, None) for quantity in (model.location(), model.edge()))
        return self._eigenvalue(model.location(), digits) if place - edge > 1e-12 * abs(edge) else None

    def threshold(self, quantity: str = "mean_gap2", digits: int | None = None) -> Any:
        """The `mean_gap2` or the `square` at which the spike leaves the bulk, with everything else as it is."""
        if quantity not in ("mean_gap2", "square"):
            raise InputError(f"a threshold is that of 'mean_gap2' or of 'square', not of {quantity!r}")
        self._require_limit()
        term, strength, factor = (mu, dot(mu, mu), A) if quantity == "mean_gap2" else (theta, q, B)
        if self._has_signal(off={term}) and self._number(self._model(off={term}).overlap(v), None):
            return _constant(0, digits)
        check = self._check_gap2 if quantity == "mean_gap2" else self._check_square
        if not (self._outward.get(factor, 0) > 0 or (term == mu and self._outward.get(E))):
            if quantity == "mean_gap2":
                check(np.inf, "the threshold")
            return _constant(np.inf, digits)
        if quantity == "square" and self._classes.trace and self._has_norms:
            raise NotComputable(
                "with a difference of traces, square also changes the noise; compare alignments instead"
            )
        found = self._number(self._model(on={term}).threshold(strength), digits)
        check(found, "the threshold")
        return found

    @property
    def steps(self) -> Steps:
        return Steps([*self.equivalent.steps, *(self._model() if self._has_signal() else self.spectrum()).steps])

    def latex(self) -> str:
        if self._is_refused:
            return latex(self.equivalent)
        sign = "+" if self.end == "largest" else "-"
        values = {f"z_{sign}": self.edge(), r"\lambda": self.spike(), r"\zeta": self.alignment()}
        return r", \quad ".join(f"{name} = {value:.6g}" for name, value in values.items())

    def _repr_latex_(self) -> str:
        return f"${latex(self)}$"

    def __repr__(self) -> str:
        where = f"regime {self.regime}" + ", least eigenvalue" * (self.end == "least")
        if self._is_refused:
            return f"Kernel clustering ({where}): {_NO_LIMIT}"
        where += ", typical norms" * self.depends_on_norms
        numbers = f"edge {self.edge():.6g}, spike {self.spike():.6g}, alignment {self.alignment():.6g}"
        return f"Kernel clustering ({where}): {numbers}"

    def _regime(self, method: theory.Method, asked: int | None) -> int:
        """Regime 3 keeps every term of regime 1. With equal norms it has a limit too, so nothing is lost by it."""
        is_flat = self.derivatives[1] == 0
        if asked is not None:
            if asked not in tuple(theory.KERNELS) or is_flat != (asked == 2):
                raise InputError(f"regime must be {'2' if is_flat else '1 or 3'} for this f'(tau), not {asked!r}")
            return asked
        if is_flat:
            return 2
        first = method.equivalent(1)
        squares = {term: self._numbers(square, first) for term, square in first.mean_squares().items()}
        kept = sum(squares.pop(term.expr, 0) for term in first.blocks.noisy)
        left_out = sum(squares.values()) + self._numbers.diagonal_variance(first)
        return 3 if left_out > (0 if method.equal_norms else _SMALL_SLOPE * kept) else 1

    def _likely_end(self, scalars: dict[sp.Symbol, sp.Expr]) -> str:
        """By the sign of v'Mv; without a signal, by that which the means or else the covariances would give it."""
        of_means, of_squares, of_norms = (scalars.get(name, 0) for name in (A, B, F))
        weighted = n * kappa * (of_means * self._classes.gap2 / p + of_norms * norms().gap ** 2)
        signal = self._classes.number(weighted) + scalars.get(theta, 0)
        return "least" if (signal or of_means or of_squares) < 0 else "largest"

    def _range(self, scalars: dict[sp.Symbol, sp.Expr]) -> tuple[Any, Any]:
        """The largest square and mean gap at which what the setting neglects is still small."""
        classes = self._classes
        if not scalars.get(w):
            return classes.largest_square, np.inf
        squares = self.equivalent.mean_squares()
        variance = sum(self._value(squares.get(term.expr, sp.S.Zero)) for term in self.equivalent.blocks.noisy)
        # In the smaller class, the Wigner term's variance is really w (1 + balance (c q/tr C^2)^2), c = max n_a/n.
        share = sp.sqrt(_NEGLECTED * variance / (scalars[w] * classes.balance))
        square = min(classes.largest_square, classes.trace_C2 * classes.n / max(classes.sizes) * share)
        # Centred classes of unequal sizes have second moments that differ, which adds (c1 - c2)^2 |mu|^4 to q.
        imbalance = (classes.sizes[0] - classes.sizes[1]) ** 2
        quartic = abs(scalars[B]) * classes.balance * imbalance / (classes.n * classes.p**2)
        return square, float(sp.sqrt(_NEGLECTED * sp.sqrt(variance) / quartic)) if quartic else np.inf

    def _check_square(self, square: Any, name: str) -> None:
        if float(square) > float(self._largest_square):
            raise NotComputable(
                f"{name} is beyond tr dC^2 = {float(self._largest_square):g}, the most that the formulas cover here: "
                "past it the noise differs between the classes, or there are no such covariances"
            )

    def _check_gap2(self, gap2: Any, name: str) -> None:
        if float(gap2) > self._largest_gap2:
            raise NotComputable(
                f"{name} is beyond |mu|^2 = {self._largest_gap2:g}, the most that the formulas cover here: with "
                "unequal classes, the means then act through f''(tau) too"
            )

    def _value(self, expr: sp.Expr) -> sp.Expr:
        return self._numbers(expr, self.equivalent)

    def _matrix(self, on: Any = frozenset(), off: Any = frozenset()) -> sp.MatrixExpr:
        return theory.matrix(self.equivalent, frozenset(self._zeros - on | off))

    def _model(self, on: Any = frozenset(), off: Any = frozenset()) -> Spikes:
        return theory.model(self._matrix(on, off))

    def _has_signal(self, off: Any = frozenset()) -> bool:
        return bool(self._matrix(off=off).has(v))

    def _require_limit(self, index: int | None = None) -> None:
        """The norms' own eigenvalue is far outside the bulk, and has a limit. With two traces it is the first spike."""
        if self._is_refused and not (index == 0 and self._classes.trace and self._has_norms):
            raise NotComputable(
                f"{_NO_LIMIT}. Rescale the points and set equal_norms, or set approximate for values at typical norms"
            )

    def _number(self, quantity: Any, digits: int | None) -> Any:
        if digits is not None and self.depends_on_norms:
            raise NotComputable(f"{_NO_LIMIT}, so there are no digits to confirm; leave out digits")
        return evaluate(quantity, self._values | self._outward, None if digits is None else check_digits(digits))

    def _eigenvalue(self, quantity: Any, digits: int | None) -> Any:
        value = self._number(quantity, digits)
        if self.end == "largest" or not value:
            return value
        return -value if digits is None else Digits(value.decimal.copy_negate())


def _inward(index: int) -> int:
    if index not in (0, 1, 2):
        raise InputError(f"index counts eigenvalues inward from the end, as 0, 1 or 2; got {index!r}")
    return index


def _constant(value: float, digits: int | None) -> Any:
    return float(value) if digits is None else Digits(str(value))
