"""A piece of the region on which orders are linear, and the exact simplifications that hold on it."""

from collections.abc import Callable, Container
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gmpy2 import mpq

from . import letters
from .atoms import LEADING, LEVELS, NEGLIGIBLE, Atom, Loop, Split, Sum
from .letters import Word
from .region import HALF, ZERO, Order, Point
from .ring import Monomial, Poly

if TYPE_CHECKING:
    from .space import Space

Words = list[tuple[Word, Poly]]
_NEARLY = mpq(1, 1009)


class Cell:
    """The exponents of |mu| from `low` to `high`, with any dC or (if `scalar`) with dC a multiple of I."""

    def __init__(self, space: "Space", low: mpq, high: mpq, scalar: bool) -> None:
        self.space, self.low, self.high, self.scalar = space, low, high, scalar
        self.probe = high - min(mpq(1), high - low) / 2
        # Here every difference is smaller than what it was split from, so larger terms can be finished first.
        self.reference = Point.of(self.probe, mpq(1, 4)) if scalar else Point.of(self.probe, mpq(-1, 8), -HALF)
        self._splits: dict[tuple[Atom, Any, int], Split] = {}
        self._images: dict[Monomial, Poly] = {}

    @cached_property
    def survey(self) -> list[Point]:
        """Points spread over the cell, short of the edges at which its expansions stop converging."""
        means = [ZERO, mpq(-2), mpq(-1, 2), mpq(0), mpq(1, 4), mpq(1), self.low + _NEARLY, self.high - _NEARLY]
        means = sorted({mu for mu in means if self.low < mu < self.high or mu == self.low == ZERO})
        most = 1 - _NEARLY
        if self.scalar:
            return [Point.of(mu, trace) for mu in means for trace in (mpq(-1), mpq(0), HALF, mpq(3, 4), most)]
        gaps = [(ZERO, square) for square in (ZERO, mpq(-2), mpq(0), HALF, mpq(1))]
        gaps += [(-HALF, mpq(-2)), (HALF, mpq(0)), (mpq(3, 4), HALF), (most, 2 * most - 1)]
        return [Point.of(mu, *gap) for mu in means for gap in gaps]

    def order(self, monomial: Monomial) -> Order:
        return self.space.order(monomial, self.probe)

    @cached_property
    def _slope(self) -> Poly:
        """dC / I, where dC is a multiple of I."""
        return Poly.of(self.space.p, -1).scaled(1, self.space.loop(((self.space.gap, 1),)))

    def scalars(self, poly: Poly) -> Poly:
        """`poly` with dC taken out of its words, where dC is a multiple of I."""

        def replace(atom: Atom) -> Poly:
            if not isinstance(atom, Loop) or not letters.gaps(atom.word):
                return Poly.of(atom)
            word = letters.join(tuple(part for part in atom.word if not part[0].gap))
            return (self._slope ** letters.gaps(atom.word)).scaled(1, self.space.loop(word, atom.ends))

        return self.substitute(poly, replace) if self.scalar else poly

    def substitute(self, poly: Poly, replace: Callable[[Atom], Poly]) -> Poly:
        result = Poly()
        for monomial, value in poly.items():
            result.add(Poly.product(self.space.power(replace(atom), power) for atom, power in monomial), value)
        return result

    def split_word(self, word: Word) -> tuple[Words, Words] | None:
        """The word with C1 and C2 moved to their midpoint, and the difference, in words with one more dC."""
        if not letters.is_tilted(word):
            return None
        space = self.space
        gap: Word = () if self.scalar else ((space.gap, 1),)
        slope = self._slope if self.scalar else Poly.number(1)
        parts: list[Word] = []
        for letter, power in word:
            moves = letters.is_tilted(((letter, power),))
            parts += [((letter, 1 if power > 0 else -1),)] * abs(int(power)) if moves else [((letter, power),)]
        scale, differences = Poly.number(1), []
        # Inverses go last: C1 = C + dC/2 leaves nothing behind, so it keeps the differences short.
        for i in sorted((i for i, part in enumerate(parts) if letters.is_tilted(part)), key=lambda i: -parts[i][0][1]):
            [(letter, power)] = parts[i]
            assert letter.tilt is not None
            step = scale * letter.tilt * slope
            scale = scale * space.power(letter.scale, power)
            if power > 0:
                base, middle = letter.base, gap
            else:
                base = letters.invert(letter.base)
                middle, step = letters.join(base, gap, parts[i]), (step * space.power(letter.scale, -1)).scaled(-1)
            differences.append((letters.join(*parts[:i], middle, *parts[i + 1 :]), step))
            parts[i] = base
        return [(letters.join(*parts), scale)], differences

    def split_power(self, atom: Atom, power: Any, level: int) -> Split:
        if (atom, power, level) not in self._splits:
            self._splits[atom, power, level] = self._split_power(atom, power, level)
        return self._splits[atom, power, level]

    def _split_power(self, atom: Atom, power: Any, level: int) -> Split:
        if power == 1:
            return atom.split(self, level)
        parts = self.split_power(atom, 1, level)
        if parts is None:
            return None
        space, (simple, difference) = self.space, parts
        if power > 0 and power == int(power):
            slope = sum(((simple**j) * Poly.of(atom, power - 1 - j) for j in range(int(power))), Poly())
        else:
            whole = atom.terms if isinstance(atom, Sum) else Poly.of(atom)
            slope = space.value(space.power_curve(power), 0, simple, whole) if difference else Poly()
        return space.power(simple, power), difference * slope

    def split(self, monomial: Monomial, level: int, kept: Container[tuple[Atom, Any]] = ()) -> Split:
        """A product made simpler one factor at a time, and the sum of the differences. `kept` factors stay."""
        simple, difference, moved = Poly.number(1), Poly(), False
        for i, factor in enumerate(monomial):
            parts = None if factor in kept else self.split_power(*factor, level)
            if parts is None:
                simple = simple.scaled(1, (factor,))
            else:
                difference.add(simple * parts[1], 1, monomial[i + 1 :])
                simple, moved = simple * parts[0], True
        return (simple, difference) if moved else None

    def split_centre(self, centre: Poly, level: int, scale: Order) -> Split:
        """The same for the argument of a function, whose terms of lower order than `scale` are negligible."""
        simple, difference, moved = Poly(), Poly(), False
        for monomial, value in centre.items():
            if level in (NEGLIGIBLE, LEADING) and self.order(monomial) != scale:
                parts: Split = Poly(), Poly({monomial: mpq(1)})
            else:
                parts = self.split(monomial, level)
            moved = moved or parts is not None
            simple.add(parts[0] if parts else Poly({monomial: mpq(1)}), value)
            difference.add(parts[1] if parts else Poly(), value)
        return (simple, difference) if moved else None

    def drift(self, centre: Poly, scale: Order) -> set[Order]:
        """Bounds on how far a centre lies from its image, relative to `scale`."""
        drifts = set()
        for monomial in centre:
            relative = self.order(monomial).plus(scale, -1)
            if any(relative):
                drifts.add(relative)
            else:
                drifts.update(*(atom.drift(self) for atom, _ in monomial))
        return drifts

    def image(self, poly: Poly) -> Poly:
        """What is left after every simplification."""
        result = Poly()
        for monomial, value in poly.items():
            result.add(self.image_of(monomial), value)
        return result

    def image_of(self, monomial: Monomial) -> Poly:
        image = self._images.get(monomial)
        if image is None:
            if len(monomial) > 1:
                image = self.image_of(monomial[:-1]) * self.image_of(monomial[-1:])
            else:
                parts = next(filter(None, (self.split(monomial, level) for level in LEVELS)), None)
                image = self.image(parts[0]) if parts else Poly({monomial: mpq(1)})
            self._images[monomial] = image
        return image
