"""Walks over an expression that visit a shared part once. SymPy's own visit it each time that it occurs."""

from collections.abc import Iterator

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
