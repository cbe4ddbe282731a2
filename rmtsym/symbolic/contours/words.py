"""A matrix that holds functions of random matrices, multiplied out until each function is one factor of a product."""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from itertools import product as choices
from typing import NamedTuple, TypeVar

import sympy as sp

from ...core.checks import is_random, nodes
from ...core.entrywise import is_diagonal
from ...core.errors import NotComputable
from ...core.matrix_function import EIGENVALUE, MatrixFunction, affine
from ...core.parse import shorten
from ...core.scalars import product
from .. import one_matrix
from ..dyson.analysis import Analysis
from ..dyson.scale import Scale
from ..dyson.structure import Structure
from ..dyson.system import System
from ..orders import NEVER, RESOLUTION, order

MOST_TERMS = 64

First = TypeVar("First")
Second = TypeVar("Second")


class Applied(NamedTuple):
    """f(`base`), where `image` is f at `EIGENVALUE`, and the norm of `base` is of order 1."""

    image: sp.Expr
    base: sp.MatrixExpr


Word = tuple[Applied | sp.MatrixExpr, ...]
Term = tuple[sp.Expr, Word]


def is_function(node: sp.Basic) -> bool:
    """Whether it is a function of a random matrix that the Dyson engine does not take."""
    if isinstance(node, sp.MatPow):
        return not node.exp.is_Integer and is_random(node.base) and not is_diagonal(node.base)
    return isinstance(node, MatrixFunction) and is_random(node)


def holds_function(expr: sp.Basic) -> bool:
    return any(map(is_function, nodes(expr)))


def rational_or_not(
    rational: Callable[[Sequence[sp.Expr]], First],
    other: Callable[[Sequence[sp.Expr]], Second],
    sources: Sequence[sp.Expr],
) -> First | Second:
    """Some roots of a random matrix cancel, or are rational, so without another function `rational` is asked first."""
    whole = sp.Tuple(*sources)
    if not any(isinstance(node, MatrixFunction) and is_function(node) for node in nodes(whole)):
        try:
            return rational(sources)
        except NotComputable:
            if not holds_function(whole):
                raise
    return other(sources)


class Words:
    """Of the matrices in an expression whose leaves have the orders of `scale`."""

    def __init__(self, scale: Scale) -> None:
        self._scale, self._bases = scale, dict[sp.MatrixExpr, sp.MatrixExpr]()
        self.applied = cache(self._applied)

    def split(self, scalar: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The factor of `scalar` that is made of sizes, and the rest."""
        number, rest = scalar.as_coeff_Mul()
        factors = sp.Mul.make_args(rest)
        sizes = sp.Mul(*(x for x in factors if x.free_symbols and x.free_symbols <= self._scale.growing))
        sizes *= abs(number) if self._scale.base and number else 1
        return sizes, scalar / sizes

    def terms(self, matrix: sp.MatrixExpr) -> list[Term]:
        if not holds_function(matrix):
            scale, factors = matrix.as_coeff_matrices() if isinstance(matrix, sp.MatMul) else (sp.S.One, [matrix])
            return [(scale, tuple(factors))]
        if whole := self.applied(matrix):
            return [(sp.S.One, (whole,))]
        if isinstance(matrix, sp.MatAdd):
            plain = [term for term in matrix.args if not holds_function(term)]
            rest = [term for term in matrix.args if term not in plain]
            return [
                term
                for part in (*rest, *([sp.MatAdd(*plain).doit(deep=False)] if plain else []))
                for term in self.terms(part)
            ]
        if isinstance(matrix, sp.MatMul):
            scale, factors = matrix.as_coeff_matrices()
            return [(scale * coefficient, word) for coefficient, word in self.product(factors)]
        if isinstance(matrix, sp.MatPow) and matrix.exp.is_Integer and 0 < matrix.exp <= MOST_TERMS:
            return self.product([matrix.base] * int(matrix.exp))
        if isinstance(matrix, sp.Transpose) and matrix != matrix.arg.T:
            return self.terms(matrix.arg.T)
        raise nested(matrix)

    def product(self, factors: Sequence[sp.MatrixExpr]) -> list[Term]:
        def times(left: list[Term], right: list[Term]) -> list[Term]:
            if len(left) * len(right) > MOST_TERMS:
                raise NotComputable(f"multiplied out, a product of matrix functions has more than {MOST_TERMS} terms")
            return [(a * b, u + v) for (a, u), (b, v) in choices(left, right)]

        return reduce(times, map(self.terms, factors))

    def merged(self, word: Word, is_cyclic: bool) -> Term:
        """Functions of one matrix commute, so neighbours become one. Each is scaled to be of order 1."""
        factors = [x for x in word if not isinstance(x, sp.Identity)] or list(word[:1])
        k = 0
        while k < len(factors) - (not is_cyclic) and len(factors) > 1:
            following = (k + 1) % len(factors)
            if both := self._joined(factors[k], factors[following]) or self._joined(factors[following], factors[k]):
                factors[k] = both
                del factors[following]
                k = 0
            else:
                k += 1
        coefficient = sp.S.One
        for k, factor in enumerate(factors):
            if isinstance(factor, Applied):
                scale, image = self._of_order_one(factor)
                coefficient *= scale
                factors[k] = Applied(image, factor.base) if image != 1 else sp.Identity(factor.base.rows)
        return coefficient, tuple(factors)

    def _joined(self, first: Applied | sp.MatrixExpr, second: Applied | sp.MatrixExpr) -> Applied | None:
        if not isinstance(first, Applied):
            return None
        if isinstance(second, Applied):
            image = second.image if second.base == first.base else None
        else:
            image = _image(second, first.base) if second.shape == first.base.shape else None
        return None if image is None else Applied(first.image * image, first.base)

    def _of_order_one(self, factor: Applied) -> tuple[sp.Expr, sp.Expr]:
        image, growing = factor.image, self._scale.growing
        scale, image = (sp.factor_terms(image) if image.has(*growing) else image).as_independent(
            EIGENVALUE, as_Add=False
        )
        if not image.has(*growing):
            return scale, image
        try:
            power = order(image, rule=lambda x: int(x in growing) if x.is_Symbol else None, generic=True)
        except NotComputable:
            raise NotComputable(
                f"the argument of a function of {shorten(factor.base)} grows with the size, so the function has no "
                "limit: divide the matrix by its size, as in W/n"
            ) from None
        return scale * factor.base.rows**power, image / factor.base.rows**power

    def _applied(self, matrix: sp.MatrixExpr) -> Applied | None:
        """`matrix` as a function of one random matrix, if it is one."""
        inner = next(node for node in sp.postorder_traversal(matrix) if is_function(node))
        argument = inner.base if isinstance(inner, sp.MatPow) else inner.matrix
        if argument.shape != matrix.shape:
            return None
        scale, bare, shift = affine(argument)
        if is_random(sp.Tuple(scale, shift, *(arg for arg in inner.args if not arg.is_Matrix))):
            raise NotComputable(
                f"{shorten(inner)} has a random parameter, and contours are chosen for a fixed function: put the limit "
                "of that parameter in its place"
            )
        if sp.expand(argument.rows) in self._scale.finite:
            raise NotComputable(f"{shorten(inner)} is a function of a small matrix, which has no limiting spectrum")
        rational = one_matrix.as_function(bare, Structure().has_real_spectrum)
        base = self._base(rational.base if rational else argument)
        image = _image(matrix, base)
        return None if image is None else Applied(image, base)

    def _base(self, matrix: sp.MatrixExpr) -> sp.MatrixExpr:
        """Without its shift and its parameters, and scaled by sizes so that it has a limiting spectrum."""
        scale, bare, _ = affine(matrix)
        if bare not in self._bases:
            analysis = Analysis(System(self._scale.finite), self._scale, drop=lambda *_: NEVER)
            norm, written = analysis.matrix(bare).bulk.value, self.split(scale)[0]
            if norm > NEVER and abs(norm + analysis.scalar(written).value) > RESOLUTION and not self._scale.base:
                size = max(sp.ordered(self._scale.sizes & Scale([bare]).sizes), key=lambda size: size != bare.rows)
                written = size ** -sp.Rational(round(2 * norm), 2)
            self._bases[bare] = bare if written == 1 else product([written, *(bare.args if bare.is_MatMul else [bare])])
        return self._bases[bare]


def _image(matrix: sp.MatrixExpr, base: sp.MatrixExpr) -> sp.Expr | None:
    """f, if `matrix` is f(`base`)."""
    if not holds_function(matrix):
        formula = one_matrix.in_terms_of(matrix, base)
        return None if formula is None else formula.xreplace({one_matrix.x: EIGENVALUE})
    if not isinstance(matrix, MatrixFunction | sp.MatPow | sp.MatAdd | sp.MatMul):
        return None
    parts = [_image(arg, base) if arg.is_Matrix else arg for arg in matrix.args]
    if any(part is None or is_random(part) for part in parts):
        return None
    if isinstance(matrix, MatrixFunction):
        return matrix.function(parts[1])
    return (sp.Pow if isinstance(matrix, sp.MatPow) else sp.Add if isinstance(matrix, sp.MatAdd) else sp.Mul)(*parts)


def nested(expr: sp.Expr) -> NotComputable:
    return NotComputable(
        f"{shorten(expr)} holds a function of a random matrix beside another matrix, inside an inverse, a log det, a "
        "law or a second function, and no contour integral of resolvents gives that. Such a function may be a factor "
        "in a trace or a form. For the eigenvalues of sqrt(S) T sqrt(S), write S*T. rs.draw simulates anything"
    )
