"""Walks over an expression that visit a shared part once. SymPy's own visit it each time that it occurs."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import sympy as sp


def nodes(expr: sp.Basic) -> Iterator[sp.Basic]:
    """Each distinct sub-expression once, laws and sizes included."""
    seen, waiting = {expr}, [expr]
    while waiting:
        node = waiting.pop()
        yield node
        for arg in node.args:
            if arg not in seen:
                seen.add(arg)
                waiting.append(arg)


def instances(expr: sp.Basic, *kinds: type) -> list[Any]:
    """The nodes of these kinds. One walk serves the several searches that an input goes through."""
    hashable = expr.as_immutable() if isinstance(expr, sp.MatrixBase) else expr
    return [node for node in _walked(hashable) if isinstance(node, kinds)]


@lru_cache(maxsize=64, typed=True)
def _walked(expr: sp.Basic) -> tuple[sp.Basic, ...]:
    return tuple(nodes(expr))
