"""SymPy caches its scalar arithmetic but not that of matrices, so each product, sum or transpose simplifies all of its
parts again, and printing one negates every product in it. Importing this module adds those to SymPy's cache.

No result changes.
"""

from functools import wraps

import sympy as sp

for _node in (sp.MatMul, sp.MatAdd, sp.MatPow, sp.Inverse, sp.Transpose, sp.Adjoint):
    _node.doit = sp.cacheit(_node.doit)


def _starts_with_minus(product: sp.MatMul) -> bool:
    first = product.args[0]
    return bool(first.is_Number and first.is_extended_negative and sp.Mul.could_extract_minus_sign(product))


sp.MatMul.could_extract_minus_sign = _starts_with_minus

# A formula shares its parts, so that a walk through it can be exponentially longer than it is in memory.
_free_symbols = sp.cacheit(sp.Basic.free_symbols.fget)


@wraps(_free_symbols)
def _own_copy(expr: sp.Basic) -> set[sp.Basic]:
    return _free_symbols(expr).copy() if expr.args else set()


sp.Basic.free_symbols = property(_own_copy)
