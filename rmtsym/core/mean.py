"""The mean over a law."""

from typing import Any

import sympy as sp

from .errors import InputError
from .law_input import as_law
from .laws import NORMAL, Law, SpectralLaw
from .matrices import Argument, Leaf
from .types import Expression


class LawLeaf(Leaf):
    """A law, or None. SymPy sorts by what it hashes, and laws have no order."""

    __slots__ = ()

    def _hashable_content(self) -> tuple[int]:
        return (0 if self.content is None else hash(self.content),)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LawLeaf) and self.content == other.content

    __hash__ = sp.Atom.__hash__


class Mean(sp.Expr):
    """The mean of `integrand` over `variable`, drawn from `law`. Sums and constant factors come out at once.

    The law may be a limiting spectrum. Without one, it is whichever law is supplied when it is evaluated.
    """

    is_commutative = True
    is_number = False

    def __new__(cls, integrand: Any, variable: sp.Symbol, law: Any = None) -> sp.Expr:
        if not isinstance(variable, sp.Symbol):
            raise InputError(f"the variable of a mean over a law must be a scalar symbol; got {variable!r}")
        law = SpectralLaw(law) if hasattr(law, "stieltjes") else law
        is_read = law is None or isinstance(law, SpectralLaw)
        held = law if isinstance(law, LawLeaf) else LawLeaf(law if is_read else as_law(law, signed=True))
        if held.content is not None:
            _check_sign(variable, held.content)
        terms = []
        for term in sp.Add.make_args(sp.sympify(integrand, strict=True)):
            random, fixed = sp.sift(sp.Mul.make_args(term), lambda f: variable in f.free_symbols, binary=True)
            inner = sp.Mul(*random)
            if inner.is_Add:
                inner = cls(inner, variable, held)
            elif random:
                inner = sp.Expr.__new__(cls, inner, variable, held)
            terms.append(sp.Mul(*fixed, inner))
        return sp.Add(*terms)

    integrand = Argument[Expression](0)
    variable = Argument[sp.Symbol](1)

    @property
    def law(self) -> Law | None:
        return self.args[2].content

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return set(self.integrand.free_symbols) - {self.variable}

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Expr | None:
        if old == self.variable:
            return self
        if self.variable in new.free_symbols - old.free_symbols and self.integrand.has(old):
            fresh = sp.Dummy(self.variable.name, **self.variable.assumptions0)
            return self.xreplace({self.variable: fresh}).subs(old, new)
        return None

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr | None:
        if symbol == self.variable:
            return sp.S.Zero
        # SymPy differentiates a Piecewise case by case, which loses the slope of a jump that moves.
        moves = any(test.has(symbol) for test in self.integrand.atoms(sp.Rel))
        return None if moves else self.func(self.integrand.diff(symbol), *self.args[1:])

    def _sympystr(self, printer: Any) -> str:
        law = f"; {printer._print(self.variable)} ~ N(0, 1)" * (self.law == NORMAL)
        return f"E[{printer._print(self.integrand)}{law}]"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        law = rf"_{{{printer._print(self.variable)} \sim \mathcal{{N}}(0, 1)}}" if self.law == NORMAL else ""
        return rf"\mathbb{{E}}{law}\!\left[{printer._print(self.integrand)}\right]" + (f"^{{{exp}}}" if exp else "")


def _check_sign(variable: sp.Symbol, law: Law) -> None:
    """SymPy has used the declared sign before the mean is made: for a positive x, abs(x) arrives as x."""
    if (variable.is_nonnegative and law.is_signed) or (variable.is_nonpositive and law.support[1] > 0):
        raise InputError(
            f"{variable} is declared to have one sign, but {law} takes the other too: "
            f"declare it as sp.Symbol({variable.name!r}, real=True)"
        )
