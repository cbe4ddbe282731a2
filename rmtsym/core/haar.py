"""Uniformly distributed orthogonal and unitary matrices, and their first columns."""

from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from .ensembles import Ensemble
from .errors import InputError
from .fields import Field, field_of, mark
from .latex import latex
from .matrices import as_name, as_size
from .variables import Variable


@dataclass(frozen=True)
class Isometry(Ensemble):
    """Orthonormal columns, whose law no rotation changes."""

    name = "a Haar matrix"
    rows: sp.Expr
    cols: sp.Expr
    field: Field = "real"

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.rows, self.cols

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        return (self.rows >= self.cols,)

    def wording(self) -> str:
        group = "unitary" if self.field == "complex" else "orthogonal"
        part = "" if self.rows == self.cols else f"${latex(self.cols)}$ columns of "
        return f"be {part}a uniformly distributed {group} matrix of size ${latex(self.rows)}$"


class Haar(Variable):
    """Columns of a Haar matrix. Arguments: name, rows, columns."""

    @cached_property
    def ensemble(self) -> Isometry:
        return Isometry(self.args[1], self.args[2], field_of(self))


def haar(name: str, size: object, field: Field = "real", columns: object = None) -> Haar:
    """A uniformly distributed orthogonal matrix, or a unitary one if its field is complex.

    With `columns`, only that many are kept: U U* is then the projection on a uniformly distributed subspace.
    """
    rows, cols = as_size(size), as_size(size if columns is None else columns)
    if (cols - rows).is_positive:
        raise InputError(f"{name} has size {rows}, so it cannot have {cols} orthonormal columns")
    return Haar(as_name(name), rows, rows if rows == 1 else cols, *mark(field))
