"""Names, powers of p and stock sentences, for the terminal and for LaTeX."""

import sympy as sp
from gmpy2 import mpq

from ..region import QUANTITIES, to_sympy, vanishes
from ..wick.contractions import LimitLaw

NAMES = dict(zip(QUANTITIES, ("|mu|", "|tr dC|", "tr dC^2"), strict=True))
LATEX_NAMES = dict(
    zip(QUANTITIES, (r"\lVert\mu\rVert", r"|\operatorname{tr} \Delta C|", r"\operatorname{tr} \Delta C^2"), strict=True)
)


class TextSymbol(sp.Symbol):
    """A name that is set as text."""

    def _latex(self, printer: object) -> str:
        return rf"\,\text{{{self.name}}}"


def text_symbol(name: str) -> sp.Symbol:
    return sp.Symbol(name) if "_" in name else TextSymbol(name)


def power(exponent: object) -> str:
    value = to_sympy(exponent) if isinstance(exponent, mpq) else exponent
    return "0" if value == -sp.oo else "1" if value == 0 else "p" if value == 1 else f"p^({value})"


def latex_power(exponent: sp.Expr) -> str:
    return "0" if exponent == -sp.oo else "1" if exponent == 0 else "p" if exponent == 1 else f"p^{{{exponent}}}"


def why_gaussian(law: LimitLaw, subject: str) -> str:
    """What `wick.contractions` has shown, with LaTeX between dollar signs."""
    rank = r", as long as $\lVert\Delta C\rVert^2 = o(\operatorname{tr} \Delta C^2)$" * law.needs_rank
    if vanishes(law.defect) and not rank:
        return f"Being linear in Gaussian vectors, {subject} are Gaussian."
    size = "negligible" if vanishes(law.defect) or rank else f"of relative order ${latex_power(to_sympy(law.defect))}$"
    return (
        f"In products of {subject}, the partial Wick pairings are {size}{rank}. By Stein's lemma only the "
        "covariances remain, so the limit is Gaussian."
    )
