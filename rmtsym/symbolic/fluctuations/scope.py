"""The user's scalars as smooth functions of traces, forms and log dets; or a refusal.

The leading order may cancel in a sum, and one factor of a product may be mere noise. Any other function is expanded
about the limit of its argument, so that argument must concentrate, and away from where the function is singular.
"""

from collections.abc import Iterator, Sequence

import sympy as sp

from ...core.block_matrices import Embedding
from ...core.checks import is_random, nodes
from ...core.ensembles import Columns, Diagonal, Gram, RandomMatrix, Unlabelled
from ...core.errors import NotComputable
from ...core.fields import conjugate
from ...core.haar import Isometry
from ...core.independent import Entries
from ...core.mean import Mean
from ...core.parse import shorten
from ...core.reality import is_real
from ...core.scalars import Dot, LogDet, Tr
from ...core.variables import DiagonalFunction
from ..dyson.analysis import Analysis
from ..dyson.finite_rank import with_cuts
from ..dyson.leading import gap_of, with_visible_ranks
from ..dyson.scale import Scale
from ..dyson.sizes import finite_sizes
from ..dyson.system import System
from .new_points import without_points
from .restating import restated

ELEMENTARY = Tr, Dot, LogDet
_RATIONAL = sp.MatAdd, sp.MatMul, sp.MatPow, sp.Transpose, sp.Adjoint, DiagonalFunction, Embedding
_SINGULAR_AT_0 = sp.Abs, sp.sign, sp.Heaviside, sp.log, sp.arg
_SIMULATE = "rs.draw simulates the expression as it is"


class Scope:
    """`exprs` are the `sources` as their equivalents take them, and `system` has their limits.

    The forms in `minor` were taken out of a larger trace, beside which only their limits count. The expansion holds
    wherever each of `parts` has a deterministic equivalent.
    """

    def __init__(self, sources: Sequence[sp.Expr]) -> None:
        self.finite = finite_sizes(sources)
        self.sources = [restated(source) for source in sources]
        check_known(self.sources)
        plain = [without_points(source) for source in self.sources]
        self.exprs = [with_visible_ranks(expr, self.finite) for expr in plain]
        self.minor = [self._minor(*pair) for pair in zip(plain, self.exprs, strict=True)]
        self.system = System(self.finite)
        self.limits = [self.system.scalar(expr) for expr in self.exprs]
        self.scale = Scale([*sources, *self.exprs])
        self._analysis = Analysis(self.system, self.scale)
        self.parts = list(dict.fromkeys(part for expr in self.exprs for part in self._parts(expr)))
        for part in self.parts:
            self._analysis.accepted(part)
        self.estimates = [self._analysis.scalar(expr) for expr in self.exprs]

    def _minor(self, plain: sp.Expr, expr: sp.Expr) -> frozenset[sp.Expr]:
        cut = with_cuts(plain, self.finite)
        if cut == expr or gap_of(expr) < gap_of(cut):
            return frozenset()
        small = (node for node in expr.atoms(Tr, Dot) if isinstance(node, Dot) or node.arg.rows in self.finite)
        return frozenset(small) - cut.atoms(Tr, Dot)

    def _parts(self, expr: sp.Expr) -> Iterator[sp.Expr]:
        if not is_random(expr):
            return
        if expr.is_Add or expr.is_Mul or isinstance(expr, sp.re | sp.im | sp.conjugate):
            noisy = [arg for arg in expr.args if is_random(arg) and not self._analysis.scalar(arg).concentrates]
            if expr.is_Mul and len(noisy) > 1:
                raise _not_normal(noisy[0], expr)
            yield from (part for arg in expr.args for part in self._parts(arg))
            return
        singular = [place for place in _singular(expr) if is_random(place)]
        for place in singular:
            if not self._analysis.scalar(place).concentrates:
                raise _not_normal(place, expr)
        yield expr
        # A reciprocal has an equivalent just if its argument stays away from 0.
        yield from (sp.Pow(place, -1, evaluate=False) for place in singular)
        inside = expr.atoms(*ELEMENTARY) - {expr} if isinstance(expr, (*ELEMENTARY, Mean)) else _arguments(expr)
        yield from (part for arg in sp.ordered(inside) for part in self._parts(arg))


def analytic(expr: sp.Expr) -> sp.Expr:
    """With the parts of each complex scalar written in that scalar and its conjugate, which fluctuate jointly."""

    def written(node: sp.Expr) -> sp.Expr:
        value, bar = node.args[0], conjugate(node.args[0])
        forms = {sp.re: (value + bar) / 2, sp.im: (value - bar) / (2 * sp.I), sp.conjugate: bar}
        if node.func not in (*forms, sp.Abs) or bar.has(sp.conjugate(value, evaluate=False)):
            raise NotComputable(f"no fluctuation is derived for {shorten(node)}, whose argument may be complex")
        return forms.get(node.func, sp.sqrt(value * bar))

    def is_taken_apart(node: sp.Basic) -> bool:
        kinds = sp.re, sp.im, sp.conjugate, sp.Abs, sp.arg, sp.sign
        return isinstance(node, kinds) and is_random(node) and not all(map(is_real, _leaves(node.args[0])))

    return expr.replace(is_taken_apart, written)


def _leaves(expr: sp.Expr) -> Iterator[sp.Expr]:
    if isinstance(expr, (*ELEMENTARY, sp.re, sp.im, sp.Abs)) or expr.is_Symbol or expr is sp.I:
        yield expr
    else:
        yield from (leaf for arg in expr.args for leaf in _leaves(arg))


def _arguments(expr: sp.Expr) -> list[sp.Expr]:
    return [case.expr for case in expr.args] if isinstance(expr, sp.Piecewise) else list(expr.args)


def _singular(expr: sp.Expr) -> list[sp.Expr]:
    """The scalars at whose zeros `expr` is not smooth, or is flat as a power is."""
    if isinstance(expr, sp.Piecewise):
        return [test.lhs - test.rhs for test in sp.ordered(expr.atoms(sp.Rel))]
    if isinstance(expr, sp.Min | sp.Max):
        return [a - b for k, a in enumerate(expr.args) for b in expr.args[:k]]
    return [expr.args[0]] if expr.is_Pow or isinstance(expr, _SINGULAR_AT_0) else []


def check_known(exprs: Sequence[sp.Basic]) -> None:
    for node in nodes(sp.Tuple(*exprs)):
        _check_known(node)


def _check_known(node: sp.Basic) -> None:
    """Another ensemble, or another operation on a random matrix, may have the right first order but not the second."""
    if isinstance(node, RandomMatrix):
        if isinstance(node.ensemble, Isometry):
            remedy = f"Only a projection {node}*{node}.adjoint() on some of its columns is derived"
            raise node.refusal("fluctuation", f"{remedy}, and {_SIMULATE}")
        if isinstance(node.ensemble, Entries) and not node.ensemble.has_moment(4):
            raise NotComputable(
                f"the entries of {node}, from {node.ensemble.law}, have no moment of order 4, so the largest of them "
                f"set the fluctuations, which are not normal. {_SIMULATE}"
            )
        if isinstance(node.ensemble, Unlabelled):
            raise node.without_class()
        if not isinstance(node.ensemble, Columns | Gram | Entries | Diagonal):
            raise node.refusal("fluctuation", _SIMULATE)
    elif node.is_Matrix and not isinstance(node, _RATIONAL) and is_random(node):
        raise NotComputable(
            f"no fluctuation is known for {shorten(node)}, which is not built from its random matrices by sums, "
            f"products, transposes and inverses. {_SIMULATE}"
        )


def _not_normal(part: sp.Expr, whole: sp.Expr) -> NotComputable:
    return NotComputable(
        f"{shorten(part)} fluctuates by as much as its limit, so {shorten(whole)} is not linear in the noise and has "
        f"no normal law. Ask for the fluctuations of that part alone. {_SIMULATE}"
    )
