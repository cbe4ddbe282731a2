"""Signs of constants, and whether terms of one order can cancel."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import sympy as sp

from ....core.checks import is_random
from ....core.classes import SampleSize, p
from ....core.kernel import kernel_of
from ....core.named import unfold
from ....core.scalars import Dot, Tr
from ...algebra.coefficients import Coefficient
from .mixture_ring import MixtureRing
from .polynomial import Poly, express
from .sizes import collected


class Sign(NamedTuple):
    """A sign: `unit` (1 or -1) times the signs of the `factors` and of the `unknowns`.

    The user's constants fix the sign of a factor, such as f'(tau). Nothing fixes that of an unknown, such as tr dC. The
    constant is taken to be non-zero, which holds unless one of the `provisos` vanishes.
    """

    unit: int
    factors: frozenset[sp.Expr] = frozenset()
    unknowns: frozenset[Hashable] = frozenset()
    provisos: frozenset[sp.Expr] = frozenset()

    def opposes(self, other: "Sign") -> bool:
        """Whether terms with these two signs may cancel."""
        return self.unknowns != other.unknowns or (self.factors == other.factors and self.unit != other.unit)


class Attainment(NamedTuple):
    """Whether the order of a sum is tight, and the signs of its parts. Without `signs`, it is only an upper bound."""

    tight: bool
    signs: tuple[Sign, ...] = ()


NOT_ATTAINED = Attainment(False)


def attainment_of_sum(terms: Sequence[Attainment]) -> Attainment:
    """Terms of one order keep that order in their sum if no two may have opposite signs."""
    signs = tuple(dict.fromkeys(sign for term in terms for sign in term.signs))
    if not all(term.signs for term in terms) or any(a.opposes(b) for a, b in combinations(signs, 2)):
        return NOT_ATTAINED
    return Attainment(any(term.tight for term in terms), signs)


def sign_of(ring: MixtureRing, constant: Poly) -> Sign | None:
    """The sign of a polynomial in sizes, constants and positive traces. None if it depends on the spectrum."""
    constant = collected(ring, constant)
    for unit in (1, -1):
        if all(unit * value > 0 and all(atom.sign == 1 for atom, _ in key) for key, value in constant.items()):
            return Sign(unit)
    return ring.cached(("sign", constant.key), lambda: _sign_of(ring, express(constant)))


def _sign_of(ring: MixtureRing, expr: sp.Expr) -> Sign | None:
    masks = {node: _mask(ring, node) for node in sorted(_opaque(ring, expr), key=str)}
    back = {mask: node for node, mask in masks.items()}
    unit, odd, provisos = 1, set[sp.Expr](), set[sp.Expr]()
    for factor in sp.Mul.make_args(_factored(expr.xreplace(masks))):
        base, power = factor.as_base_exp() if factor.is_Pow else (factor, sp.S.One)
        known = _known_sign(ring, base)
        if known is None:
            nodes = [back.get(symbol, symbol) for symbol in base.free_symbols]
            if _depends_on_spectrum(ring, nodes):
                return None
            # Factoring chooses the sign of a factor by an order that changes from one constant to the next.
            base = base.xreplace(back)
            known, base = (-1, -base) if base.could_extract_minus_sign() else (1, base)
            provisos.add(base)
            odd ^= {base} if power.is_odd else set()
        unit *= known if power.is_odd else 1
    return Sign(unit, frozenset(odd), provisos=frozenset(provisos))


def _factored(expr: sp.Expr) -> sp.Expr:
    """As ``sp.factor``, and many times as fast."""
    factors = Coefficient.of(expr).factors()
    constant, rest = sp.Mul(*(x for x in factors if x.is_Rational)), sp.Mul(*(x for x in factors if not x.is_Rational))
    return sp.Mul(constant, rest, evaluate=not rest.is_Add)


def _opaque(ring: MixtureRing, expr: sp.Basic) -> set[sp.Expr]:
    """The parts that are replaced by symbols before factoring."""
    is_constant = expr in ring.signs or kernel_of(expr) or (isinstance(expr, sp.log) and not expr.has(Tr, Dot))
    if is_constant or isinstance(expr, Tr | Dot):
        return {expr}
    return set().union(*(_opaque(ring, arg) for arg in expr.args))


def _mask(ring: MixtureRing, node: sp.Expr) -> sp.Dummy:
    positive = _known_sign(ring, node) == 1 if isinstance(node, sp.log) else ring.signs.get(node, not kernel_of(node))
    return ring.cached(("mask", node), lambda: sp.Dummy(positive=True) if positive else sp.Dummy(real=True))


def _depends_on_spectrum(ring: MixtureRing, nodes: list[sp.Expr]) -> bool:
    """A factor with a free constant in it is generically non-zero, and so is one that only fixes the scale of C."""
    traces = [node for node in nodes if isinstance(node, Tr | Dot)]
    if any(is_random(unfold(node)) for node in traces):
        return True
    has_constant = any(node != p and not isinstance(node, Tr | Dot | SampleSize | sp.log) for node in nodes)
    return not has_constant and any(node != Tr(ring.classes.C) for node in traces)


def _known_sign(ring: MixtureRing, base: sp.Expr) -> int | None:
    if isinstance(base, sp.log):
        return _known_sign(ring, _factored(base.args[0] - 1))
    for sizes in _parametrisations(ring):
        value = _factored(base.xreplace(sizes)) if sizes else base
        if value.is_positive or value.is_negative:
            return 1 if value.is_positive else -1
    return None


def _parametrisations(ring: MixtureRing) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    """Ways to write sample sizes so that their excess over p is visibly positive."""
    yield {}
    solved = []
    for total in sorted(ring.sizes_above_p, key=str):
        size = max(total.free_symbols, key=str)
        solved.append({size: sp.expand(size + (p + sp.Dummy(positive=True) - total) / total.coeff(size))})
    yield from solved
    if len(solved) > 1:
        yield {size: value for one in solved for size, value in one.items() if not value.atoms(SampleSize)}
