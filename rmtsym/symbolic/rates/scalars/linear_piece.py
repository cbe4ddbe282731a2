"""A piece of the region on which every order is linear in the exponents, and the limits of scalars on it.

To *split* a scalar is to write it exactly as a simpler one plus a difference of lower order. There are three steps:

- `DROP_SMALL` drops the lower-order terms of a function's argument;
- `TO_MIDPOINT` replaces C1 and C2 by C, as in C1^-1 = C^-1 - C^-1 dC C1^-1 / 2;
- `EVALUATE` takes a function's value at an argument that is as simple as it can be, and the leading part of a
  rational function of the sizes.

What is left when no step applies is the scalar's *limit*.
"""

from collections.abc import Callable, Container
from functools import cache, cached_property, partial
from itertools import chain, pairwise
from math import factorial
from typing import Any

from gmpy2 import mpq

from ...algebra.words import Word, invert, join, letter
from ..region import HALF, INF, Order, RegionPoint
from . import letters
from .atoms import DividedDifference, LeadingAndRest, LogDetTail, SumAtom, TraceOrForm
from .functions import LOG, PowerFunction, SmoothFunction
from .heat import HeatDifference
from .letters import BoundedMatrix
from .mixture_ring import MixtureRing
from .polynomial import Indeterminate, Monomial, Poly, express
from .sizes import Quotient

DROP_SMALL, TO_MIDPOINT, EVALUATE = STEPS = range(3)
# `DROP_SMALL`, and rational functions of the sizes lose their lower-order parts too.
LEADING_SIZES = 3
# The simpler scalar and the difference. None if the step changes nothing.
Split = tuple[Poly, Poly] | None
ScaledWord = tuple[Word, Poly]

# The relative error of a limit: |tr dC| / p, ||dC||_F / sqrt p, or ||dC||.
BY_TRACE, BY_SQUARE, BY_NORM = Order(p=mpq(-1), trace=mpq(1)), Order(p=-HALF, square=HALF), Order(norm=mpq(1))
_NEARLY = mpq(1, 1009)


class LinearPiece:
    """The exponents of |mu| from `low` to `high`, with any dC or (if `scalar`) with dC a multiple of I."""

    def __init__(self, ring: MixtureRing, low: mpq, high: mpq, scalar: bool) -> None:
        self.ring, self.low, self.high, self.scalar = ring, low, high, scalar
        # Any exponent of |mu| inside the piece gives the same orders.
        self.inner_mu = high - min(mpq(1), high - low) / 2
        # Here every difference is smaller than what it was split from, so larger terms can be finished first.
        small_dC = [mpq(1, 4)] if scalar else [mpq(-1, 8), -HALF]
        self.reference = RegionPoint.of(self.inner_mu, *small_dC)
        self.limit_of, self.split_power = cache(self._limit_of), cache(self._split_power)

    @cached_property
    def test_points(self) -> list[RegionPoint]:
        """Points spread over the piece, short of the edges at which its expansions stop converging."""
        means = [-INF, mpq(-2), mpq(-1, 2), mpq(0), mpq(1, 4), mpq(1), self.low + _NEARLY, self.high - _NEARLY]
        means = sorted({mu for mu in means if self.low < mu < self.high or mu == self.low == -INF})
        most = 1 - _NEARLY
        if self.scalar:
            return [RegionPoint.of(mu, trace) for mu in means for trace in (mpq(-1), mpq(0), HALF, mpq(3, 4), most)]
        of_dC = [(-INF, square) for square in (-INF, mpq(-2), mpq(0), HALF, mpq(1))]
        of_dC += [(-HALF, mpq(-2)), (HALF, mpq(0)), (mpq(3, 4), HALF), (most, 2 * most - 1)]
        return [RegionPoint.of(mu, *exponents) for mu in means for exponents in of_dC]

    def order(self, monomial: Monomial) -> Order:
        return self.ring.order(monomial, self.inner_mu)

    def limit(self, poly: Poly) -> Poly:
        result = Poly()
        for monomial, value in poly.items():
            result.add(self.limit_of(monomial), value)
        return result

    def _limit_of(self, monomial: Monomial) -> Poly:
        if len(monomial) > 1:
            return self.limit_of(monomial[:-1]) * self.limit_of(monomial[-1:])
        parts = next(filter(None, (self.split(monomial, step) for step in STEPS)), None)
        return self.limit(parts[0]) if parts else Poly({monomial: mpq(1)})

    def relative_errors(self, atom: Indeterminate) -> set[Order]:
        """Orders whose largest bounds the distance of an atom from its limit, relative to the atom."""
        if isinstance(atom, TraceOrForm) and letters.varies_with_dC(atom.word):
            if atom.ends or letters.dC_degree(atom.word) > 1:
                return {BY_NORM}
            return {BY_TRACE if len(atom.word) == atom.word[0].power == 1 else BY_SQUARE}
        if isinstance(atom, LogDetTail) and atom.matrix.slope is not None:
            return {BY_NORM if atom.first else BY_SQUARE}
        errors = set()
        for monomial in chain(*atom.inner):
            if any(relative := self.order(monomial).plus(self._argument_order(atom), -1)):
                errors.add(relative)
            else:
                errors.update(*(self.relative_errors(part) for part, _ in monomial))
        return errors

    def _argument_order(self, atom: Indeterminate) -> Order:
        return atom.argument_order(self.inner_mu) if isinstance(atom, DividedDifference) else atom.order(self.inner_mu)

    def split(self, monomial: Monomial, step: int, kept: Container[tuple[Indeterminate, Any]] = ()) -> Split:
        """A product made simpler one factor at a time, and the sum of the differences. `kept` factors stay."""
        simple, difference, changed = Poly.number(1), Poly(), False
        for i, factor in enumerate(monomial):
            parts = None if factor in kept else self.split_power(*factor, step)
            if parts is None:
                simple = simple.scaled(1, (factor,))
            else:
                difference.add(simple * parts[1], 1, monomial[i + 1 :])
                simple, changed = simple * parts[0], True
        return (simple, difference) if changed else None

    def split_sum(self, poly: Poly, step: int, kept: Container[tuple[Indeterminate, Any]] = ()) -> Split:
        simple, difference, changed = Poly(), Poly(), False
        for monomial, value in poly.items():
            parts = self.split(monomial, step, kept)
            changed = changed or parts is not None
            simple.add(parts[0] if parts else Poly({monomial: mpq(1)}), value)
            difference.add(parts[1] if parts else Poly(), value)
        return (simple, difference) if changed else None

    def _split_power(self, atom: Indeterminate, power: Any, step: int) -> Split:
        """T^r - B^r is T - B times a divided difference."""
        if power == 1:
            return self._split_atom(atom, step)
        parts = self.split_power(atom, 1, step)
        if parts is None:
            return None
        ring, (simple, difference) = self.ring, parts
        if power > 0 and power == int(power):
            slope = sum(((simple**j) * Poly.of(atom, power - 1 - j) for j in range(int(power))), Poly())
        else:
            whole = atom.terms if isinstance(atom, SumAtom) else Poly.of(atom)
            slope = ring.divided_difference(PowerFunction(mpq(power)), 0, simple, whole) if difference else Poly()
        return ring.power(simple, power), difference * slope

    def _split_atom(self, atom: Indeterminate, step: int) -> Split:
        match atom:
            case LeadingAndRest() if step in (DROP_SMALL, LEADING_SIZES):
                return atom.leading, atom.rest
            case Quotient() if step in (EVALUATE, LEADING_SIZES):
                return atom.leading_and_rest
            case TraceOrForm() if step == TO_MIDPOINT and (words := self.split_word(atom.word)):
                simple, *rest = (scale.scaled(1, self.ring.trace_or_form(word, atom.ends)) for word, scale in words)
                return simple, sum(rest, Poly())
            case LogDetTail() if step == TO_MIDPOINT and atom.matrix.slope is not None:
                return self._split_logdet(atom, atom.matrix.slope)
            case SumAtom():
                return self._split_argument(atom.terms, step, self._argument_order(atom))
            case DividedDifference() if step == EVALUATE:
                value = self._evaluated(atom.function, atom.depth, self.limit(atom.centres[0]))
                return value.scaled(mpq(1, factorial(len(atom.centres) - 1))), Poly()
            case DividedDifference():
                over = partial(self.ring.divided_difference, atom.function, atom.k)
                return self._split_centres(lambda centres: over(*centres), [atom.centres], step, atom)
            case HeatDifference() if step == EVALUATE:
                limits = self.limit(atom.means[0]), self.limit(atom.variances[0])
                value = atom.function.constant(self.ring, *atom.depths, *limits)
                return value.scaled(mpq(1, factorial(len(atom.means) - 1) * factorial(len(atom.variances) - 1))), Poly()
            case HeatDifference():
                over = partial(HeatDifference.over, self.ring, atom.function, atom.orders)
                return self._split_centres(over, [atom.means, atom.variances], step, atom)
        return None

    def _change(self, matrix: BoundedMatrix) -> ScaledWord:
        """Where dC is a multiple of I, that multiple is tr dC / p, and so it is for the diagonal of dC."""
        if self.scalar and self.ring.dC in (matrix.change, matrix.change[0].base.whole):
            return (), Poly.of(self.ring.p, -1).scaled(1, self.ring.trace_or_form(self.ring.dC))
        return matrix.change, Poly.number(1)

    def split_word(self, word: Word) -> list[ScaledWord]:
        """The word with C for C1 and C2, then the differences, each with one more dC. Empty if it has neither."""
        if not letters.varies_with_dC(word):
            return []
        ring = self.ring
        parts: list[Word] = []
        for part in word:
            if letters.varies_with_dC((part,)):
                parts += [(letter(part.base, 1 if part.power > 0 else -1),)] * abs(int(part.power))
            else:
                parts.append((part,))
        scale, differences = Poly.number(1), []
        varying = [(i, part[0]) for i, part in enumerate(parts) if letters.varies_with_dC(part)]
        # Inverses go last: C1 = C + dC/2 leaves nothing behind, so it keeps the differences short.
        for i, part in sorted(varying, key=lambda pair: -pair[1].power):
            matrix, (dC, multiple) = part.base, self._change(part.base)
            simple, middle, factor = matrix.at_midpoint, dC, scale * matrix.slope * multiple
            scale = scale * ring.power(matrix.scale, part.power)
            if part.power < 0:
                # The resolvent identity.
                simple = invert(simple)
                middle = join(simple, dC, (part,))
                factor = (factor * ring.power(matrix.scale, -1)).scaled(-1)
            differences.append((join(*parts[:i], middle, *parts[i + 1 :]), factor))
            parts[i] = simple
        return [(join(*parts), scale), *differences]

    def _split_logdet(self, atom: LogDetTail, slope: Poly) -> Split:
        """The next term of log det B + tr E - tr E^2 / 2 + ..., where the matrix is B (I + E)."""
        ring, matrix, k = self.ring, atom.matrix, max(atom.first, 1)

        def term(dC: Word, multiple: Poly) -> Poly:
            trace = ring.trace_or_form(join(*[invert(matrix.at_midpoint), dC] * k))
            return ((slope * multiple * ring.power(matrix.scale, -1)) ** k).scaled(mpq((-1) ** (k + 1), k), trace)

        taken = atom.taken
        if not atom.first:
            of_scale = Poly.of(ring.p) * ring.derivative(LOG, 0, matrix.scale)
            taken = sum((ring.logdet(part.base).scaled(part.power) for part in matrix.at_midpoint), of_scale)
        # The atom is shared with the pieces on which dC is no multiple of I.
        tail = ring.logdet(matrix, k + 1, taken + term(matrix.change, Poly.number(1)))
        following = term(*self._change(matrix))
        return (following, tail) if atom.first else (taken, following + tail)

    def _split_argument(self, argument: Poly, step: int, order: Order) -> Split:
        """The argument of a function, in which terms below this `order` are small."""
        small = argument.where(lambda monomial: step in (DROP_SMALL, LEADING_SIZES) and self.order(monomial) != order)
        large = argument - small
        if parts := self.split_sum(large, step):
            return parts[0], parts[1] + small
        return (large, small) if small else None

    def _split_centres(
        self, over: Callable[..., Poly], centres: list[tuple[Poly, ...]], step: int, atom: Indeterminate
    ) -> Split:
        """`over` makes the divided difference over some centres for each variable."""
        difference, changed = Poly(), False
        for axis, own in enumerate(list(centres)):
            for i, centre in enumerate(own):
                if parts := self._split_argument(centre, step, self._argument_order(atom)):
                    # Newton's interpolation: g[.., T] = g[.., B] + (T - B) g[.., B, T].
                    before = (*centres[axis][:i], parts[0])
                    difference.add(parts[1] * over(*centres[:axis], before + own[i:], *centres[axis + 1 :]))
                    centres[axis], changed = before + own[i + 1 :], True
        return (over(*centres), difference) if changed else None

    def _evaluated(self, function: SmoothFunction, k: int, centre: Poly) -> Poly:
        """The k-th derivative, with its true order, at a limit: that no longer depends on how the classes differ."""
        if isinstance(function, PowerFunction) or (function is LOG and k):
            return self.ring.derivative(function, k, centre)
        if function is LOG:
            [(monomial, value), *others] = centre.items()
            if not others and value > 0 and all(atom.sign == 1 for atom, _ in monomial):
                logs = (self._constant(LOG, 0, Poly.of(atom)).scaled(power) for atom, power in monomial)
                return sum(logs, self._constant(LOG, 0, Poly.number(value)))
        declared = function.declared(k, centre)
        return self._constant(function, k, centre) if declared is None else declared

    def _constant(self, function: SmoothFunction, k: int, centre: Poly) -> Poly:
        """The k-th derivative as an atom of order 1, or zero where it vanishes."""
        number, *following = (function.number(j, self.ring.number(centre)) for j in range(k, k + 3))
        if abs(number) < 1e-50 * max(map(abs, following)):
            return Poly()
        return self.ring.constant(function.formula(k, express(centre)), number or None, inner=centre)


def linear_pieces(ring: MixtureRing, scalar: bool) -> list[LinearPiece]:
    """The region, cut at each exponent of |mu| at which an order changes slope."""
    ends = sorted({ring.grid[0], *(kink for kink in ring.kinks if kink < ring.grid[-1]), ring.grid[-1]})
    return [ring.cached(("piece", *pair, scalar), partial(LinearPiece, ring, *pair, scalar)) for pair in pairwise(ends)]


def first_piece(ring: MixtureRing) -> LinearPiece:
    """The piece that holds mu = 0, with any dC."""
    return linear_pieces(ring, False)[0]
