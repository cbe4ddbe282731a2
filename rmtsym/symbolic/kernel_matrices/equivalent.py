"""Each term of a kernel matrix's expansion becomes a block, or is shown to be negligible."""

from collections.abc import Callable, Collection
from functools import cached_property

import sympy as sp

from ...core.errors import InputError
from ...core.latex import latex
from ...core.results import Result, plain
from ...core.scalars import tr
from ...core.steps import Steps, equation
from ...core.types import Expression
from . import wording
from .blocks import SCALARS, TermBlocks, h
from .entries import MEANS, POINTS, Entries, K, written
from .powers import norms
from .setting import C, kappa, n, p, q, t, tau
from .terms import KeptTerms


class KernelEquivalent(Result):
    """A matrix of Gaussian blocks with the spectrum, the spikes and the class overlaps of a kernel matrix."""

    def __init__(self, entries: Entries) -> None:
        self.entries, self.terms = entries, KeptTerms(entries)
        self.blocks = TermBlocks(self.terms)

    @property
    def formula(self) -> Expression:
        """In the names of `definitions`."""
        return sum(self.blocks.parts, sp.ZeroMatrix(n, n))

    @property
    def definitions(self) -> list[sp.Equality]:
        return [equation(name, value) for name, value in (self.blocks.scalars | self.blocks.matrices).items()]

    @property
    def matrix(self) -> Expression:
        """With every name written out, for `rs.spectrum` and `rs.spikes`."""
        return self.unfold(self.without(()))

    @property
    def shift(self) -> Expression:
        """What the diagonal of the kernel matrix adds to every eigenvalue."""
        return self.unfold(self.blocks.shift)

    @property
    def dropped(self) -> dict[sp.Expr, sp.Expr]:
        """The terms that do not count, each with an exponent of p that bounds its norm."""
        return {self.terms.expr(term): bound for term, bound in (self.terms.dropped | self.terms.absorbed).items()}

    def without(self, zeros: Collection[sp.Expr]) -> sp.MatrixExpr:
        """The matrix in its named scalars, where these scalars and vectors are zero."""
        total = self.formula
        for name, value in reversed(self.blocks.matrices.items()):
            total = total.xreplace({name: value})
        return total.xreplace({zero: 0 * zero for zero in zeros}).doit()

    def unfold(self, expr: sp.Expr) -> sp.Expr:
        """`expr` with the named scalars written out, down to the kernel's derivatives and the traces of C."""
        for name, value in reversed(self.blocks.scalars.items()):
            expr = expr.xreplace({name: value})
        return expr.xreplace(self.entries.derivatives).xreplace({tau: 2 * tr(C) / p})

    def mean_squares(self) -> dict[sp.Expr, sp.Expr]:
        """What each term that is kept, or of degree 1 or 2, adds to the mean squared eigenvalue of the bulk."""
        terms, spread = self.terms, norms().variance
        return {
            terms.expr(term): n * value**2 * spread ** (term.left + term.right) * terms.power(term).trace_of_square
            for term, value in terms.coefficients.items()
            if term.product and (term.degree <= 2 or term in terms.kept)
        }

    def variance(self, spread: sp.Expr = sp.S.One) -> Expression:
        """That of the eigenvalues in the bulk. `spread` is a factor on the variance of the norms."""
        squares = self.mean_squares()
        parts = (spread ** (term.left + term.right) * squares[self.terms.expr(term)] for term in self.blocks.noisy)
        return sp.Add(spread * self.blocks.scalars.get(h, 0) ** 2 * norms().variance, *parts)

    @cached_property
    def steps(self) -> Steps:
        return Steps(wording.steps(self.blocks, self.formula))

    def latex(self) -> str:
        rows = [f"{latex(line.lhs)} &= {latex(line.rhs)}" for line in self.definitions]
        return r"\begin{aligned}" + r" \\ ".join([rf"M &\simeq {latex(self.formula)}", *rows]) + r"\end{aligned}"

    def __repr__(self) -> str:
        lines = (f"  {'' if i else 'where':<5}  {plain(line)}" for i, line in enumerate(self.definitions))
        return "\n".join([f"M ~ {self.formula}", *lines])


def entries_of(kernel: Callable[..., object], normalisation: Callable[..., object] | None) -> tuple[sp.Expr, sp.Expr]:
    """K_ij in the POINTS, and the entry of the matrix in the MEANS."""
    entry = written(kernel, POINTS, "the kernel")
    normalised = K if normalisation is None else written(normalisation, MEANS, "the normalisation")
    own = {symbol.name for symbol in (*SCALARS, tau, kappa, q, t, p, n)}
    symbols = (entry.atoms(sp.Symbol) | normalised.atoms(sp.Symbol)) - {p, n}
    if taken := sorted(own.intersection(symbol.name for symbol in symbols)):
        raise InputError(f"the name {taken[0]} has a meaning of its own here; rename it. The dimension is x.rows")
    return entry, normalised
