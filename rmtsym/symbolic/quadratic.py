"""Reading a quadratic form off a statistic of one Gaussian vector."""

from typing import NamedTuple

import sympy as sp

from ..core.checks import check_real, refuse_non_gaussian, variables
from ..core.ensembles import Columns, ensemble_of
from ..core.errors import NotComputable
from ..core.floats import without_floats
from ..core.matrices import vector
from ..core.variables import with_class
from .algebra.lowering import lower
from .algebra.polynomial import Polynomial
from .algebra.words import Letter, Word, letter, transpose


class QuadraticForm(NamedTuple):
    """y' matrix y + 2 linear' y + constant, where y is Gaussian with mean zero and this covariance."""

    matrix: sp.MatrixExpr
    linear: sp.MatrixExpr
    constant: sp.Expr
    covariance: sp.MatrixExpr


def quadratic_form(statistic: sp.Expr, given: int | None = None) -> QuadraticForm:
    """`statistic` in terms of its Gaussian vector less that vector's mean. `given` is the class of a new point."""
    statistic = without_floats(with_class(check_real(statistic, "law of a quadratic form"), given))
    random = list(variables(statistic))
    refuse_non_gaussian(random, "exact law")
    law = ensemble_of(random[0]) if len(random) == 1 else None
    if not isinstance(law, Columns) or law.shape[1] != 1 or isinstance(statistic, sp.MatrixExpr):
        names = ", ".join(sorted(str(variable.name) for variable in random)) or "nothing"
        raise NotComputable(
            f"an exact law needs a scalar in which one Gaussian vector is random, but here that is {names}; "
            "for a new point, give its class"
        )
    [x] = random
    p = x.shape[0]
    y = vector(f"{x.name} - E {x.name}", p)
    unknown = letter(y)
    matrices, vectors, constants = [], [], []
    for (atoms, _), coefficient in lower(statistic.xreplace({x: law.mean + y})).terms.items():
        scale = Polynomial.scalar(coefficient, tuple(atom for atom in atoms if not atom.node.has(y)))
        words = [atom.word for atom in atoms if atom.node.has(y)]
        match [_ends(word, unknown) for word in words]:
            case []:
                constants.append(scale)
            case [1]:
                vectors.append(scale * _partner(words[0], unknown))
            case [2]:
                matrices.append(scale * Polynomial.of_word(words[0][1:-1], (p, p)))
            case [1, 1]:
                matrices.append(scale * _partner(words[0], unknown) * _partner(words[1], unknown).T)
            case _:
                raise NotComputable(f"the statistic is not a polynomial of degree 2 in {x.name}")
    matrix, half = Polynomial.sum(matrices, (p, p)), Polynomial.scalar(sp.S.Half)
    linear = Polynomial.sum(vectors, (p, sp.S.One)) * half
    return QuadraticForm(
        ((matrix + matrix.T) * half).expr(), linear.expr(), Polynomial.sum(constants).expr(), law.covariance
    )


def _ends(word: Word, y: Letter) -> int | None:
    """How many ends of a bilinear form are y. None if y is anywhere else, as inside an inverse or a function."""
    if not word or any(part.base != y.base and part.base.has(y.base) for part in word):
        return None
    return (word[0] is y.T) + (word[-1] is y)


def _partner(word: Word, y: Letter) -> Polynomial:
    """The vector v of the form v'y."""
    return Polynomial.of_word(transpose(word[:-1]) if word[-1] is y else word[1:])
