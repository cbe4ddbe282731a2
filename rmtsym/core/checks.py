"""What every engine checks first. SymPy itself multiplies symbolic shapes that do not match."""

from collections.abc import Iterable
from itertools import pairwise

import sympy as sp

from .block_matrices import embedded
from .entrywise import with_our_products
from .errors import InputError, NotComputable
from .fields import complex_parts, plain_adjoints
from .matrices import as_expression, is_positive, refuse_matrix_function, same_size
from .named import unfold
from .samples import Sample
from .scalars import Dot, LogDet, Tr
from .tree import nodes
from .truncated import shown
from .value_of import ValueOf
from .variables import RandomSource, Variable

MAX_DEPTH = 100
MAX_PARTS = 10_000_000
MAX_DEGREE = 100_000


def check(value: object) -> sp.Expr:
    """`value` as an expression without abbreviations, in which shapes match and each name has one meaning."""
    written = as_expression(value)
    check_extent(written)
    expr = _with_logdets(embedded(with_our_products(plain_adjoints(unfold(shown(written))))))
    meanings: dict[str, sp.Basic] = {}
    for node in nodes(expr):
        _check_shape(node)
        if isinstance(node, ValueOf):
            node.refuse()
        if isinstance(node, RandomSource | sp.MatrixSymbol):
            first = meanings.setdefault(node.name, node)
            if first != node:
                raise InputError(f"the name {node.name} has two meanings: {_describe(first)} and {_describe(node)}")
    return expr


def check_real(value: object, result: str) -> sp.Expr:
    """`check`, for an engine that has rules for real matrices alone."""
    expr = check(value)
    if found := complex_parts(expr):
        raise NotComputable(
            f"no {result} is known for {min(found, key=str)}, which is complex: this engine takes real data only. "
            "rs.expectation, rs.equivalent and rs.draw take complex data"
        )
    return expr


def variables(expr: sp.Basic) -> set[Variable | Sample]:
    """The independent sources of randomness in `expr`."""
    return {node for node in nodes(expr) if isinstance(node, RandomSource)}


def refuse_non_gaussian(sources: Iterable[sp.Basic], result: str) -> None:
    """For an engine that has no rule for any such ensemble."""
    for source in sorted(sources, key=str):
        if isinstance(source, Variable) and not source.ensemble.gaussians:
            raise source.refusal(result)


def names(*exprs: sp.Basic) -> set[str]:
    """The names that a new symbol may not have."""
    return {str(node.name) for expr in exprs for node in nodes(expr) if hasattr(node, "name")}


def is_random(expr: sp.Basic) -> bool:
    return any(isinstance(node, RandomSource) for node in nodes(expr))


def check_extent(expr: sp.Basic) -> None:
    """A shared part is visited once, and counted as often as SymPy's own traversals would visit it."""
    measured: dict[int, tuple[int, int, int]] = {}

    def measure(node: sp.Basic, level: int) -> tuple[int, int, int]:
        """The depth of `node`, its parts, and the greatest product of nested exponents."""
        if not node.args or level > MAX_DEPTH:
            return 1, 1, 1
        if id(node) not in measured:
            depths, parts, degrees = zip(*(measure(arg, level + 1) for arg in node.args), strict=True)
            exponent = abs(node.exp.p) if isinstance(node, sp.Pow | sp.MatPow) and node.exp.is_Integer else 1
            measured[id(node)] = 1 + max(depths), 1 + sum(parts), exponent * max(degrees)
        return measured[id(node)]

    limits = {"depth": MAX_DEPTH, "number of parts": MAX_PARTS, "degree": MAX_DEGREE}
    for found, (what, limit) in zip(measure(expr, 1), limits.items(), strict=True):
        if found > limit:
            raise InputError(f"the expression is too large: its {what} is past the limit of {limit:,}")


def _with_logdets(expr: sp.Expr) -> sp.Expr:
    """SymPy's log(det M) as the node that the engines know. Its det has already taken the scalar factors out of M."""
    logs = {}
    for log in (node for node in nodes(expr) if isinstance(node, sp.log)):
        powers = [factor.as_base_exp() for factor in sp.Mul.make_args(log.args[0])]
        dets = [(base, k) for base, k in powers if isinstance(base, sp.Determinant) and is_positive(base.arg)]
        if dets:
            rest = sp.Mul(*(base**k for base, k in powers if (base, k) not in dets))
            logs[log] = sp.Add(sp.expand_log(sp.log(rest)), *(k * LogDet(base.arg) for base, k in dets))
    return expr.xreplace(logs) if logs else expr


def _check_shape(node: sp.Basic) -> None:
    if isinstance(node, sp.MatMul):
        for left, right in pairwise(node.as_coeff_matrices()[1]):
            _require(left.cols, right.rows, "multiply", left, right)
    elif isinstance(node, sp.MatAdd):
        for left, right in pairwise(node.args):
            _require(left.rows, right.rows, "add", left, right)
            _require(left.cols, right.cols, "add", left, right)
    elif isinstance(node, Dot):
        _require(node.left.rows, node.right.rows, "take the dot product of", node.left, node.right)
    elif isinstance(node, sp.MatPow | Tr | LogDet | sp.Trace | sp.Determinant):
        matrix = node.args[0]
        if not same_size(*matrix.shape):
            raise InputError(f"{node} needs a square matrix, but {matrix} has shape {matrix.shape}")
    elif node.is_Function:
        refuse_matrix_function(node)
    elif isinstance(node, sp.Add | sp.Pow) and any(arg.is_Matrix for arg in node.args):
        raise InputError(f"{node} mixes scalars and matrices; rs.dot and rs.tr turn matrices into scalars")


def _require(first: sp.Expr, second: sp.Expr, action: str, left: sp.MatrixExpr, right: sp.MatrixExpr) -> None:
    if not same_size(first, second):
        hint = f" (two symbols are both named {first}, with different assumptions)" if str(first) == str(second) else ""
        raise InputError(f"cannot {action} {left}, of shape {left.shape}, and {right}, of shape {right.shape}{hint}")


def _describe(node: sp.Basic) -> str:
    return f"{type(node).__name__}({', '.join(map(str, node.args[1:]))})"
