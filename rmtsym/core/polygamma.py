"""The sum of polygamma functions that the cumulants of a Wishart log determinant hold."""

from typing import Any

import sympy as sp
from mpmath.libmp import prec_to_dps

from .errors import NotComputable


class MultiPolygamma(sp.Function):
    """``MultiPolygamma(r, a, p)``: the sum of polygamma(r, a - i/2) over i = 0, ..., p - 1."""

    nargs = 3

    def _eval_is_real(self) -> bool | None:
        return self.args[1].is_real or None

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        if argindex != 2:
            raise NotComputable(f"{self} is defined for whole orders and dimensions only, so it has no slope in them")
        return MultiPolygamma(self.args[0] + 1, *self.args[1:])

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return self.rewrite(sp.polygamma).evalf(prec_to_dps(prec)) if self.is_number else None

    def _eval_rewrite_as_polygamma(self, r: sp.Expr, a: sp.Expr, p: sp.Expr, **hints: Any) -> sp.Expr:
        # Duplication joins the terms at a and a - 1/2, and the sums then telescope, at any p.
        def antidifference(x: sp.Expr) -> sp.Expr:
            return (x - 1) * polygamma(r, x) + (r * polygamma(r - 1, x) if r else -x)

        def polygamma(order: sp.Expr, x: sp.Expr) -> sp.Expr:
            # Unevaluated, since SymPy would write out a harmonic number of x terms.
            return sp.polygamma(order, x, evaluate=False)

        low = a - p / 2
        doubled = 2**r * (antidifference(2 * a + 1) - antidifference(2 * low + 1)) - (0 if r else p * sp.log(2))
        return doubled - (polygamma(r, a + sp.S.Half) - polygamma(r, low + sp.S.Half)) / 2

    def _pythoncode(self, printer: Any) -> str:
        return f"({printer._print(self.rewrite(sp.polygamma))})"

    _numpycode = _mpmathcode = _lambdacode = _pythoncode

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        r, a, p = map(printer._print, self.args)
        order = {"0": "", "1": "'"}.get(r, f"^{{({r})}}")
        body = rf"\psi_{{{p}}}{order}\left({a}\right)"
        return body if exp is None else f"{{{body}}}^{{{exp}}}"
