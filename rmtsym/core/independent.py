"""Matrices of independent entries that need not be Gaussian: any standardised law, masks and random graphs."""

from dataclasses import dataclass
from functools import cache, cached_property

import sympy as sp

from .checks import is_random
from .ensembles import Ensemble
from .errors import InputError, NotComputable
from .fields import Field, as_field, field_of, is_complex, mark
from .latex import latex
from .law_input import as_law
from .laws import NORMAL, Atoms, Continuous, Law, Signed
from .matrices import as_expression, as_matrix, as_name, as_size, is_symmetric, same_size
from .mean import LawLeaf
from .parse import exact
from .variables import GaussianMatrix, Variable, gaussian_matrix

_NAMED_LAWS = {
    "gaussian": "normal(0, 1)",
    "rademacher": "atoms([-1, 1])",
    "qpsk": "atoms([-1, 1])",
    "uniform": "uniform(0, 1)",
}


@dataclass(frozen=True)
class Entries(Ensemble):
    """Independent entries with mean 0, E|z|^2 = 1 and one law. A complex one is (x + iy)/sqrt(2), for two real ones.

    A real entry has the standardised `law`. If that is None, it is known by its cumulants alone: `skewness` and
    `kurtosis` are the third and the fourth, and the others are symbols that carry the `label`.
    """

    name = "a matrix of independent entries that are not Gaussian"
    rows: sp.Expr
    cols: sp.Expr
    law: Law | None
    skewness: sp.Expr
    kurtosis: sp.Expr
    label: str
    field: Field = "real"

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.rows, self.cols

    def has_moment(self, order: int) -> bool:
        return self.law is None or self.law.has_moment(order)

    def real_cumulant(self, order: int) -> sp.Expr:
        """Of a real entry, or of the x and y of a complex one."""
        if not self.has_moment(order):
            raise NotComputable(f"the entries of {self.label} have no moment of order {order}: their law is {self.law}")
        if self.law is not None:
            return _standardised_cumulant(self.law, order)
        known = {1: sp.S.Zero, 2: sp.S.One, 3: self.skewness, 4: self.kurtosis}
        return known.get(order, cumulant_symbol(self.label, order))

    def cumulant(self, plain: int, conjugated: int = 0) -> sp.Expr:
        """The joint cumulant of so many copies of an entry and of its conjugate."""
        order = plain + conjugated
        share = (1 + sp.I ** (plain - conjugated)) / sp.sqrt(2) ** order if self.field == "complex" else sp.S.One
        return self.real_cumulant(order) * share

    def wording(self) -> str:
        rows, cols = map(latex, self.shape)
        start = rf"have ${rows} \times {cols}$ independent {self.field} entries"
        if self.law is None:
            return f"{start} of mean 0, variance 1 and excess kurtosis ${latex(self.cumulant(2, 2))}$"
        parts = " with real and imaginary parts" if self.field == "complex" else ""
        text = self.law.text.replace("$", r"\$")
        return f"{start}{parts} from {text}, scaled to mean 0 and variance 1"


@dataclass(frozen=True)
class Bernoulli(Ensemble):
    """Independent entries 0 or 1; if `symmetric`, those on and above the diagonal. `chance` is a scalar or a matrix."""

    name = "a Bernoulli matrix"
    rows: sp.Expr
    cols: sp.Expr
    chance: sp.Expr
    symmetric: bool

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.rows, self.cols

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        return () if self.chance.is_Matrix else (self.chance >= 0, self.chance <= 1)

    @staticmethod
    @cache
    def cumulant(order: int) -> sp.Poly:
        """Of one entry, as a polynomial in its chance q. Each is q (1 - q) times the derivative of the one before."""
        q = sp.Poly(sp.Symbol("q"))
        return q if order == 1 else q * (1 - q) * Bernoulli.cumulant(order - 1).diff()

    def wording(self) -> str:
        rows, cols = map(latex, self.shape)
        chance = f"the chances in ${latex(self.chance)}$" if self.chance.is_Matrix else f"chance ${latex(self.chance)}$"
        start = "be symmetric, with" if self.symmetric else rf"have ${rows} \times {cols}$"
        return f"{start} independent entries that are 1 with {chance}, and else 0"


class IidMatrix(Variable):
    """Arguments: name, rows, columns, then the law of a real entry, or None with its third and fourth cumulants."""

    @cached_property
    def ensemble(self) -> Entries:
        rows, cols, law, skewness, kurtosis = self.args[1:6]
        return Entries(rows, cols, law.content, skewness, kurtosis, self.name, field_of(self))


class BernoulliMatrix(Variable):
    """Arguments: name, rows, columns, chance, and whether it is symmetric."""

    is_mask = True

    @cached_property
    def ensemble(self) -> Bernoulli:
        rows, cols, chance, symmetric = self.args[1:]
        return Bernoulli(rows, cols, chance, bool(symmetric))

    def _eval_transpose(self) -> sp.MatrixExpr:
        return self if self.ensemble.symmetric else sp.Transpose(self)


def iid_matrix(
    name: str,
    rows: object,
    cols: object,
    entries: object = None,
    kurtosis: object = None,
    skewness: object = None,
    field: Field | None = None,
) -> IidMatrix | GaussianMatrix:
    """A matrix of independent entries with mean 0 and variance 1.

    `entries` is "rademacher", "uniform", "qpsk" or any law, which is standardised. Without it, moments are in the
    cumulants: the excess `kurtosis`, the `skewness`, and symbols such as ``kappa_6_Z`` for those not given. A complex
    entry has independent real and imaginary parts of that law, and its kurtosis is E|z|^4 - 2.
    """
    named = entries.strip().lower() if isinstance(entries, str) else ""
    field = as_field(field or ("complex" if named == "qpsk" else "real"))
    if named == "qpsk" and field == "real":
        raise InputError(f'QPSK entries are complex: leave out field, or give {name} entries="rademacher"')
    start = as_name(name), as_size(rows), as_size(cols)
    if entries is None:
        return IidMatrix(*start, LawLeaf(None), *_given_cumulants(name, skewness, kurtosis, field), *mark(field))
    if kurtosis is not None or skewness is not None:
        raise InputError(f"the law of the entries of {name} sets their kurtosis and skewness: give one or the other")
    law = as_law(_NAMED_LAWS.get(named, entries), f"the entries of {name}", signed=True)
    if not law.has_moment(2) or law.support[0] == law.support[1]:
        raise InputError(f"the entries of {name} need a finite variance that is not 0, and {law} has none")
    if isinstance(law, Signed) and law.standard == NORMAL:
        return gaussian_matrix(name, rows, cols, field)
    return IidMatrix(*start, LawLeaf(law), sp.S.Zero, sp.S.Zero, *mark(field))


def bernoulli_matrix(name: str, rows: object, cols: object, chance: object, symmetric: bool = False) -> BernoulliMatrix:
    """A mask or a graph: independent entries that are 1 with this `chance`, which may be a fixed matrix, and else 0.

    If it is `symmetric`, the entries on and above the diagonal are independent. For a graph without loops, subtract
    its `diagonal_part`.
    """
    shape = as_size(rows), as_size(cols)
    share = _as_parameter(chance, f"the chance of {name}")
    if symmetric and not same_size(*shape):
        raise InputError(f"a symmetric {name} must be square; got the shape {shape}")
    if share.is_Matrix:
        share = as_matrix(share, f"the chance of {name}")
        if not all(map(same_size, share.shape, shape)):
            raise InputError(f"{name} has shape {shape}, but its chances have shape {share.shape}")
        if symmetric and not is_symmetric(share):
            raise InputError(f"the chances of a symmetric {name} must be symmetric, as from rs.symmetric; got {share}")
    elif share.is_negative or (share - 1).is_positive:
        raise InputError(f"the chance of {name} must lie between 0 and 1; got {share}")
    return BernoulliMatrix(as_name(name), *shape, share, sp.S(bool(symmetric)))


def cumulant_symbol(label: str, order: int) -> sp.Symbol:
    return sp.Symbol(f"kappa_{order}_{label}", real=True)


@cache
def law_cumulant(law: Law, order: int) -> sp.Expr:
    # A moment is the sum, over the blocks that hold its first factor, of a cumulant times a moment.
    lower = (sp.binomial(order - 1, k - 1) * law_cumulant(law, k) * law_moment(law, order - k) for k in range(1, order))
    return sp.expand(law_moment(law, order) - sp.Add(*lower))


def _given_cumulants(name: str, skewness: object, kurtosis: object, field: Field) -> tuple[sp.Expr, sp.Expr]:
    """The third and fourth cumulants of a real entry. A complex entry has half the kurtosis of its two parts."""
    third = cumulant_symbol(name, 3) if skewness is None else _as_parameter(skewness, f"the skewness of {name}")
    if kurtosis is None:
        return third, cumulant_symbol(name, 4)
    fourth = _as_parameter(kurtosis, f"the kurtosis of {name}") * (2 if field == "complex" else 1)
    if (fourth + 2 - third**2).is_negative:
        raise InputError(
            f"no law has the excess kurtosis {kurtosis}: it is at least the square of the skewness less 2, or half "
            "of that for complex entries"
        )
    return third, fourth


def _as_parameter(value: object, what: str) -> sp.Expr:
    parameter = as_expression(value) if isinstance(value, sp.Basic | sp.MatrixBase) else exact(value, what)
    if is_complex(parameter) or is_random(parameter):
        raise InputError(f"{what} must be fixed and real; got {parameter}")
    return parameter


@cache
def _standardised_cumulant(law: Law, order: int) -> sp.Expr:
    return sp.simplify(law_cumulant(law, order) / sp.sqrt(law_cumulant(law, 2)) ** order) if order > 1 else sp.S.Zero


@cache
def law_moment(law: Law, order: int | sp.Rational) -> sp.Expr:
    if isinstance(law, Atoms):
        return sp.Add(*(share * x**order for x, share in zip(law.exact_values, law.exact_probabilities, strict=True)))
    assert isinstance(law, Continuous | Signed)
    return law.moment(sp.S(order))
