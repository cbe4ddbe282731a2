"""Reading a quadratic form off a statistic of one Gaussian vector."""

from typing import NamedTuple

import sympy as sp

from ..core.checks import check, refuse_non_gaussian, variables
from ..core.ensembles import Columns, ensemble_of
from ..core.errors import NotComputable
from ..core.fields import is_complex, plain_adjoints
from ..core.floats import without_floats
from ..core.matrices import vector
from ..core.variables import with_class
from .algebra.lowering import is_real_valued, lower
from .algebra.polynomial import Polynomial
from .algebra.words import Letter, Word, letter, transpose


class QuadraticForm(NamedTuple):
    """y' matrix y + 2 linear' y + constant, where y is Gaussian with mean zero and this covariance.

    If y is complex, it is y* matrix y + 2 Re(linear* y) + constant.
    """

    matrix: sp.MatrixExpr
    linear: sp.MatrixExpr
    constant: sp.Expr
    covariance: sp.MatrixExpr


def quadratic_form(statistic: sp.Expr, given: int | None = None) -> QuadraticForm:
    """`statistic` in terms of its Gaussian vector less that vector's mean. `given` is the class of a new point."""
    statistic = without_floats(with_class(check(statistic), given))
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
    if is_complex(statistic) and not is_real_valued(statistic):
        raise NotComputable(
            f"an exact law needs a real statistic, such as a Hermitian form; {statistic} may be complex"
        )
    p = x.shape[0]
    y = vector(f"{x.name} - E {x.name}", p, law.field)
    unknown, half = letter(y), Polynomial.scalar(sp.S.Half)
    matrices, vectors, constants = [], [], []
    for (atoms, _), coefficient in lower(plain_adjoints(statistic.xreplace({x: law.mean + y}))).terms.items():
        scale = Polynomial.scalar(coefficient, tuple(atom for atom in atoms if not atom.node.has(y)))
        words = [atom.word for atom in atoms if atom.node.has(y)]
        # Each form is read so that y* can only start it, and y only end it.
        words = [transpose(word) if word[:1] == (unknown.T,) or word[-1:] == (unknown.bar,) else word for word in words]
        words.sort(key=lambda word: word[-1:] == (unknown,))
        ends = [_ends(word, unknown) for word in words]
        if law.field == "complex" and any(
            sum(part.base == side.base for word in words for part in word) > 1 for side in (unknown, unknown.bar)
        ):
            raise NotComputable(
                f"the statistic is not a Hermitian form: it multiplies {x.name} by itself, unconjugated"
            )
        match ends:
            case []:
                constants.append(scale)
            case [1] if law.field == "real":
                vectors.append(scale * _partner(words[0], unknown) * half)
            case [1]:
                # The terms b* y are the conjugates of these.
                vectors += [scale * _partner(words[0], unknown)] * (words[0][0] is unknown.H)
            case [2]:
                matrices.append(scale * Polynomial.of_word(words[0][1:-1], (p, p)))
            case [1, 1]:
                matrices.append(scale * _partner(words[0], unknown) * _partner(words[1], unknown).T)
            case _:
                raise NotComputable(f"the statistic is not a polynomial of degree 2 in {x.name}")
    matrix, linear = Polynomial.sum(matrices, (p, p)), Polynomial.sum(vectors, (p, sp.S.One))
    matrix = (matrix + matrix.T) * half if law.field == "real" else matrix
    return QuadraticForm(matrix.expr(), linear.expr(), Polynomial.sum(constants).expr(), law.covariance)


def _ends(word: Word, y: Letter) -> int | None:
    """How many ends of a bilinear form are y. None if y is anywhere else, as inside an inverse or a function."""
    if not word or any(part.source != y.base and part.base.has(y.base) for part in word):
        return None
    return (word[0] is y.H) + (word[-1] is y)


def _partner(word: Word, y: Letter) -> Polynomial:
    """The vector v of the form v'y, or y*v."""
    return Polynomial.of_word(transpose(word[:-1]) if word[-1] is y else word[1:])
