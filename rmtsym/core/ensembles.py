"""The law of each random vector or matrix, stated once. Engines and the simulator read it, and not the node's class.

An engine has one rule for each kind of ensemble, and raises the node's `refusal` for any other. A subclass is given the
rules of its parent, so it must be a special case of it.

A new ensemble touches three files: its own, with its `Ensemble`, its `Variable` and their constructor; the sampler in
`simulate/sources.py`; and ``__init__.pyi``. One that is a formula in known ones, as a GOE matrix is in a Gaussian
matrix, needs only a constructor that returns `define` of that formula.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import sympy as sp

from .errors import NotComputable
from .fields import Field, conjugate
from .latex import latex
from .laws import Law
from .matrices import MatrixNode
from .reality import is_real


class Ensemble:
    """A law on matrices. `name` is what a refusal calls one of them."""

    name: ClassVar[str]
    field: Field = "real"

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        raise NotImplementedError

    @property
    def sizes(self) -> tuple[sp.Expr, ...]:
        """The numbers of independent parts, which may not be negative."""
        return self.shape

    @property
    def gaussians(self) -> tuple["Columns", ...]:
        """The Gaussian laws that it is made of."""
        return ()

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """What its parameters must meet, beside its sizes and covariances."""
        return ()

    @property
    def positive(self) -> bool:
        """Whether every draw is positive semi-definite."""
        return False

    def wording(self) -> str:
        """The end of the sentence "Let X ...", as the source of `Prose`."""
        raise NotImplementedError


@dataclass(frozen=True)
class Columns(Ensemble):
    """Independent Gaussian columns about the matrix `mean`, each with the covariance `covariance` / `averaged`.

    Complex ones are circular: about their mean, E x x* is that covariance, and E x x' is 0.
    """

    name = "Gaussian"
    mean: sp.MatrixExpr
    covariance: sp.MatrixExpr
    averaged: sp.Expr = sp.S.One
    field: Field = "real"

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.covariance.rows, self.mean.cols

    @property
    def gaussians(self) -> tuple["Columns", ...]:
        return (self,)

    @property
    def letter(self) -> str:
        return r"\mathcal{CN}" if self.field == "complex" else r"\mathcal{N}"

    @property
    def formula(self) -> str:
        return rf"${self.letter}({latex(self.mean)}, {latex(self.covariance)})$"

    def wording(self) -> str:
        return f"have the law {self.formula}"


class Standard(Columns):
    """Independent standard normal entries. The Dyson engine writes every Gaussian ensemble through these."""

    def __init__(self, rows: sp.Expr, cols: sp.Expr, field: Field = "real") -> None:
        super().__init__(sp.ZeroMatrix(rows, cols), sp.Identity(rows), field=field)

    def wording(self) -> str:
        rows, cols = map(latex, self.shape)
        return rf"have ${rows} \times {cols}$ independent ${self.letter}(0, 1)$ entries"


@dataclass(frozen=True)
class Gram(Ensemble):
    """The sum of the outer products of `degrees` independent centred Gaussian vectors."""

    name = "a Wishart matrix"
    positive = True
    degrees: sp.Expr
    covariance: sp.MatrixExpr
    field: Field = "real"

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.covariance.rows, self.covariance.cols

    @property
    def sizes(self) -> tuple[sp.Expr, ...]:
        return (self.degrees,)

    @property
    def gaussians(self) -> tuple[Columns, ...]:
        return (Columns(sp.ZeroMatrix(self.covariance.rows, 1), self.covariance, field=self.field),)

    def wording(self) -> str:
        vectors = f"${latex(self.degrees)}$ independent {self.gaussians[0].formula} vectors"
        return f"be the sum of the outer products of {vectors}"


@dataclass(frozen=True)
class Diagonal(Ensemble):
    """A diagonal matrix of independent entries."""

    name = "a diagonal matrix with entries from a law"
    size: sp.Expr
    law: Law

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.size, self.size

    @property
    def positive(self) -> bool:
        return not self.law.is_signed

    def wording(self) -> str:
        text = self.law.text.replace("$", r"\$")
        return f"be diagonal, with ${latex(self.size)}$ independent entries from {text}"


@dataclass(frozen=True)
class Unlabelled(Ensemble):
    """A vector from one of several Gaussian `classes`. It has no law until its class is given."""

    classes: tuple[Columns, ...]
    field: Field = "real"

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.classes[0].shape

    @property
    def gaussians(self) -> tuple[Columns, ...]:
        return self.classes

    def wording(self) -> str:
        return f"have the law {' or '.join(law.formula for law in self.classes)}, by its class"


class RandomMatrix(MatrixNode):
    """A vector or matrix that is drawn from its `ensemble`, which each subclass reads off its arguments."""

    @cached_property
    def ensemble(self) -> Ensemble:
        raise NotImplementedError

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.ensemble.shape

    @property
    def field(self) -> Field:
        return self.ensemble.field

    @property
    def positive(self) -> bool:  # type: ignore[override]
        return self.ensemble.positive

    @property
    def real_parts(self) -> tuple[sp.Expr, ...]:
        return tuple(law.mean for law in self.ensemble.gaussians)

    def conjugated(self) -> sp.MatrixExpr:
        if self.field == "real" and isinstance(law := self.ensemble, Columns) and not is_real(self):
            # Real noise about a mean that is not real.
            return self - law.mean + conjugate(law.mean)
        return sp.conjugate(self) if self.field == "complex" else self

    def refusal(self, result: str, remedy: str = "rs.draw gives draws") -> Exception:
        """What an engine raises if it has no rule for this ensemble."""
        return NotComputable(f"no {result} is known for {self}, which is {self.ensemble.name}. {remedy}")


def ensemble_of(node: sp.Basic) -> Ensemble | None:
    """None unless `node` itself is drawn, as a sum or a function of random matrices is not."""
    return node.ensemble if isinstance(node, RandomMatrix) else None
