"""The order in which the terms of a sum are printed, in the terminal and in LaTeX."""

import sympy as sp

from .scalars import ScalarNode


def in_reading_order(terms: list[sp.Expr]) -> list[sp.Expr]:
    """A series by falling order, traces with those that are added first, and any other sum with one such in front."""
    if remainder := next((term for term in terms if term.is_Order and term.point == (sp.oo,)), None):
        [size] = remainder.variables
        terms = sorted((term for term in terms if term is not remainder), key=_is_subtracted)
        return [*sorted(terms, key=lambda term: -term.as_powers_dict()[size]), remainder]
    if any(term.has(ScalarNode) for term in terms):
        return sorted(terms, key=lambda term: (term.is_Order, _is_subtracted(term)))
    first = next((term for term in terms if not (term.is_Order or _is_subtracted(term))), terms[0])
    return sorted(terms, key=lambda term: term is not first)


def _is_subtracted(term: sp.Expr) -> bool:
    scale = term.as_coeff_matrices()[0] if isinstance(term, sp.MatMul) else term
    return bool(scale.could_extract_minus_sign())
