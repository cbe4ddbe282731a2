"""Whether the law of a form is normal. One that holds single entries of a matrix needs many of them to count."""

from collections.abc import Collection, Sequence

import numpy as np
import sympy as sp

from ...core.checks import nodes
from ...core.errors import NotComputable
from ...core.values import Blocks, resolve
from ...symbolic.dyson.sizes import SMALL, finite_sizes
from .scalars import Values


def check_spread(sources: Sequence[sp.Expr], linear: Collection[object], values: Values) -> None:
    """`linear` names those matrices, if their entries are not Gaussian."""
    if not linear:
        return
    whole, finite = sp.Tuple(*sources), finite_sizes(sources)
    given = resolve(whole, values)
    for node in nodes(whole):
        if isinstance(node, sp.MatrixSymbol | sp.MatrixBase) and node.cols in finite and node.rows not in finite:
            value = given[node] if node in given else np.array(node.xreplace(given))
            entries, counts = (value.blocks, value.counts) if isinstance(value, Blocks) else (value[None], [1])
            squares = abs(np.array(entries, dtype=complex)).reshape(len(counts), -1, given.size(node.cols)) ** 2
            second, fourth = (np.array(counts, dtype=float) @ (squares**k).sum(axis=1) for k in (1, 2))
            if np.any(second**2 < SMALL * fourth):
                raise NotComputable(
                    f"{node} rests on fewer than {SMALL} of its entries, so a few entries of "
                    f"{', '.join(sorted(map(str, linear)))} pass their own law on, which is not normal. F.mean and "
                    "F.variance still hold, and rs.draw simulates the law"
                )
