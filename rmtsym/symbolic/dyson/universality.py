"""Where independent entries of any law have the limit of Gaussian ones.

A finite variance is enough for the law of the eigenvalues. Without a fourth moment, a few large entries throw
eigenvalues arbitrarily far from the bulk. Then there is no edge and no spike, and only bounded statistics keep a limit.
"""

from collections.abc import Iterable, Iterator

import sympy as sp

from ...core.checks import nodes
from ...core.ensembles import ensemble_of
from ...core.errors import NotComputable
from ...core.haar import Isometry
from ...core.independent import Entries
from ...core.laws import Signed
from ...core.reality import is_nonnegative
from ...core.scalars import LogDet, ScalarNode
from ...core.steps import Step

# With a moment of order a < 4, a mean of p squares is within p^(2/a - 1) of its limit.
_LEAST_MOMENT, HEAVY_GAP = sp.Rational(8, 3), -1 / 4


def regime(sources: Iterable[sp.Basic]) -> Step:
    """What a limit of these expressions assumes."""
    kinds = {type(ensemble_of(node)) for source in sources for node in nodes(source)}
    return Step(
        "assumed",
        "The dimensions grow in proportion, the fixed matrices stay bounded in norm, and every inverse stays bounded. "
        "Then traces and bilinear forms concentrate, and only the nested Wick pairings of a random matrix with its "
        "adjoint count."
        + " That holds whatever the law of its entries." * (Entries in kinds)
        + " A Haar matrix enters through its free cumulants." * (Isometry in kinds),
    )


def heavy(expr: sp.Basic) -> list[sp.MatrixExpr]:
    """The matrices in `expr` whose entries have no fourth moment."""
    return [node for node, law in entries_in(expr) if not law.has_moment(4)]


def is_skewed(expr: sp.Basic) -> bool:
    """Whether an entry may have a third moment, which moves the mean of a form by as much as it fluctuates."""
    return any(not law.has_moment(3) or law.real_cumulant(3) != 0 for _, law in entries_in(expr))


def check_scalars(exprs: Iterable[sp.Basic], finite: frozenset[sp.Expr]) -> None:
    """Heavy tails may stand in a vector, or inside one inverse or log det of a positive matrix."""
    for expr in exprs:
        _check_fixed_law(expr)
        for node in heavy(expr):
            law = node.ensemble.law
            if not (law.size if isinstance(law, Signed) else law).has_moment(_LEAST_MOMENT):
                raise _refusal(node, f"of order {_LEAST_MOMENT}", "traces and forms converge too slowly for a limit")
            if not _is_thin(node, finite) and not is_tamed(expr, node):
                raise _refusal(
                    node, "of order 4", "it may stand only inside one inverse or log det of a positive matrix"
                )


def check_coefficients(matrix: sp.MatrixExpr, finite: frozenset[sp.Expr]) -> None:
    _check_fixed_law(matrix)
    check_scalars((node for node in nodes(matrix) if isinstance(node, ScalarNode)), finite)


def check_extremes(expr: sp.Basic, finite: frozenset[sp.Expr]) -> None:
    _check_fixed_law(expr)
    for node in heavy(expr):
        if not _is_thin(node, finite):
            raise _refusal(node, "of order 4", "its largest entries, and no edge or spike, set the extreme eigenvalues")


def entries_in(expr: sp.Basic) -> Iterator[tuple[sp.MatrixExpr, Entries]]:
    return ((node, law) for node in nodes(expr) if isinstance(law := ensemble_of(node), Entries))


def _check_fixed_law(expr: sp.Basic) -> None:
    for node, law in entries_in(expr):
        if sp.Tuple(law.skewness, law.kurtosis).free_symbols & sp.Tuple(*node.shape).free_symbols:
            raise NotComputable(
                f"the law of the entries of {node} changes with its size, and a limit needs one law. rs.expectation "
                "gives the exact moments of a polynomial, and rs.draw simulates anything"
            )


def _is_thin(node: sp.MatrixExpr, finite: frozenset[sp.Expr]) -> bool:
    return bool(finite.intersection(map(sp.expand, node.shape)))


def is_tamed(expr: sp.Basic, node: sp.MatrixExpr) -> bool:
    if node not in nodes(expr):
        return True
    if isinstance(expr, LogDet) or _is_inverse(expr):
        inner = [part for part in nodes(expr.args[0]) if node in nodes(part)]
        is_plain = not any(_is_inverse(part) or isinstance(part, ScalarNode) for part in inner)
        return is_plain and is_nonnegative(expr.args[0])
    return expr != node and all(is_tamed(arg, node) for arg in expr.args)


def _is_inverse(expr: sp.Basic) -> bool:
    return isinstance(expr, sp.MatPow) and bool(expr.exp.is_negative)


def _refusal(node: sp.MatrixExpr, moment: str, consequence: str) -> NotComputable:
    return NotComputable(
        f"the entries of {node}, from {node.ensemble.law}, have no moment {moment}, so {consequence}. rs.spectrum "
        "gives the law of the eigenvalues, which needs only a variance, and rs.draw simulates anything"
    )
