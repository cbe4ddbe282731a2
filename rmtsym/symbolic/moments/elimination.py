"""Applies one rule until its letter is gone, collecting like terms at every step.

Products are taken in falling order of weight, so each is expanded once, however many pairings lead to it.
"""

from collections.abc import Iterator
from functools import cache

from flint import fmpz_poly

from ...core.errors import InputError
from ..algebra.atoms import Atom, Monomial, close, times
from ..algebra.coefficients import ONE, Coefficient
from ..algebra.polynomial import Polynomial, accumulate
from ..algebra.words import Word, join, transpose
from .pairing import Feedback, Pairing, cut, hole, inserted, pairings

# The most terms that may be made while one matrix is integrated out: about ten seconds' work.
MOST_TERMS = 3_000_000

Sum = dict[Monomial, Coefficient]


def eliminate(polynomial: Polynomial, rule: Pairing) -> Polynomial:
    """The expectation of a scalar polynomial over the marked letter of `rule`."""
    return _Elimination(rule).run(polynomial)


class _Elimination:
    def __init__(self, rule: Pairing) -> None:
        self.rule = rule
        self.weight = cache(self._weight)
        self.mark = cache(self._mark)
        self.work = 0
        # weight -> the atoms that take part in the rule -> the sum that multiplies them
        self.waiting: dict[int, dict[Monomial, Sum]] = {}

    def run(self, polynomial: Polynomial) -> Polynomial:
        for (atoms, _), value in polynomial.terms.items():
            self._add(atoms, value, {(): ONE})
        done: dict[tuple[Monomial, Word], Coefficient] = {}
        while self.waiting:
            for active, multiplier in self.waiting.pop(max(self.waiting)).items():
                multiplier = {atoms: value for atoms, value in multiplier.items() if value}
                marks = [(mark, k) for k, atom in enumerate(active) if (mark := self.mark(atom))]
                if marks and multiplier:
                    (_, rest), k = max(marks)
                    for atoms, value in self._step(rest, active[:k] + active[k + 1 :]).items():
                        self._add(atoms, value, multiplier)
                elif not marks:
                    for atoms, value in multiplier.items():
                        accumulate(done, (times(active, atoms), ()), value)
        return Polynomial(done)

    def _add(self, atoms: Monomial, factor: Coefficient, multiplier: Sum) -> None:
        self._spend(len(multiplier))
        weights = [self.weight(atom) for atom in atoms]
        active = tuple([atom for atom, weight in zip(atoms, weights, strict=True) if weight])
        passive = tuple([atom for atom, weight in zip(atoms, weights, strict=True) if not weight])
        target = self.waiting.setdefault(sum(weights), {}).setdefault(active, {})
        for more, value in multiplier.items():
            key = tuple(sorted(more + passive)) if passive else more
            value = value * factor
            target[key] = target[key] + value if key in target else value

    def _spend(self, terms: int) -> None:
        self.work += terms
        if self.work > MOST_TERMS:
            raise InputError(
                f"the expression is too large: its moment in {self.rule.marked.base} passes {MOST_TERMS:,} terms"
            )

    def _weight(self, atom: Atom) -> int:
        if self.rule.logdet and atom is self.rule.logdet[0]:
            return 1
        weights = self.rule.weights
        return sum(weights.get(part) or weights.get(part.T, 0) for part in atom.word)

    def _mark(self, atom: Atom) -> tuple[float, Word] | None:
        """The best letter to remove from a trace, as its merit and the rest of the trace.

        That is the one after the longest run of other letters: the run then grows in one place, and few distinct
        products arise.
        """
        marked, found = self.rule.marked, []
        for word in (atom.word, transpose(atom.word)):
            for i, part in enumerate(word):
                if part is marked:
                    rest = join(word[i + 1 :], word[:i])
                    run = 0.0
                    for before in reversed(rest):
                        if before.base == marked.base:
                            break
                        run += abs(float(before.power))
                    found.append((run, rest))
        return max(found, default=None)

    def _step(self, rest: Word, others: Monomial) -> Sum:
        """One use of the rule on tr(marked rest) * others."""
        feedback = self.rule.feedback
        result: Sum = {}
        for weight, word, atoms in self._resolved(feedback, rest, others) if feedback else [(ONE, rest, others)]:
            for value, product in self._right_side(word, atoms):
                accumulate(result, tuple(sorted(product)), value * weight if feedback else value)
                self.work += 4
        return result

    def _right_side(self, rest: Word, others: Monomial) -> Iterator[tuple[Coefficient, Monomial]]:
        rule = self.rule
        yield from inserted(rule.mean, rest, others)
        yield from pairings(rule.marked, rest, others, rule.links)
        if rule.logdet and rule.logdet[0] in others:
            atom, image = rule.logdet
            k = others.index(atom)
            yield from inserted(image * others.count(atom), rest, others[:k] + others[k + 1 :])

    def _resolved(
        self, feedback: Feedback, rest: Word, others: Monomial
    ) -> Iterator[tuple[Coefficient, Word, Monomial]]:
        """(shift - J)^-1 applied to tr(marked rest) * others, each product with its marked letter removed.

        J is a Jucys-Murphy element, whose eigenvalues are known integers. If m vanishes on them, the inverse is the
        polynomial (m(shift) - m(J))/(shift - J), over m(shift).
        """
        marked = self.rule.marked
        pin = hole(marked.rows, marked.rows, "pin")
        words = [rest, *(atom.word for atom in others)]
        eigenvalues = feedback.eigenvalues(1 + sum(part is marked or part.T is marked for w in words for part in w))
        annihilator = fmpz_poly([1])
        for eigenvalue in eigenvalues:
            annihilator *= fmpz_poly([-eigenvalue, 1])
        # Synthetic division by (J - shift): the quotient's coefficients, highest first, then m(shift).
        horner = [ONE]
        for coefficient in annihilator.coeffs()[-2::-1]:
            horner.append(horner[-1] * feedback.shift + int(coefficient))

        @cache
        def image(atoms: Monomial) -> Sum:
            word, remaining = cut(atoms, pin)
            found: Sum = {}
            for value, product in pairings(marked, word[1:], remaining, feedback.links, (pin,)):
                accumulate(found, times(product), value)
            return found

        factor, closed = close(join((pin, marked), rest))
        power: Sum = {times(closed, others): factor}
        total: Sum = {}
        for k, weight in enumerate(reversed(horner[:-1])):
            if k:
                previous, power = power, {}
                for atoms, value in previous.items():
                    self._spend(len(image(atoms)))
                    for product, entry in image(atoms).items():
                        accumulate(power, product, value * entry)
            for atoms, value in power.items():
                accumulate(total, atoms, value * weight)
        for atoms, value in total.items():
            if value:
                word, remaining = cut(atoms, pin)
                yield value / horner[-1], word[1:], remaining
