"""The scalars of a polynomial that hold matrices: traces and bilinear forms. Like letters, they are interned."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import count
from typing import Any

import sympy as sp

from ...core.checks import is_random
from ...core.matrices import Ones
from ...core.scalars import Tr, form_of, trace_of
from .coefficients import ONE, Coefficient
from .words import Word, join, least_turn, transpose, wrapped

_serial = count()


class Atom(int):
    """A scalar: the trace of a word, a bilinear form, or (with an empty word) anything else that holds a matrix."""

    word: Word
    random: bool
    is_form: bool

    @cached_property
    def node(self) -> sp.Expr:
        factors = [part.node for part in self.word]
        if all(isinstance(part.base, sp.MatrixBase) for part in self.word):
            return Tr(sp.MatMul(*factors).doit())
        return form_of(factors) if self.is_form else trace_of(factors)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return str(self.node)

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        return (_loop, (self.word,)) if self.word else (opaque, (self.node,))


Monomial = tuple[Atom, ...]

_atoms: dict[Word | sp.Expr, Atom] = {}


def opaque(node: sp.Expr) -> Atom:
    """The atom for a scalar that the normal form does not look into."""
    if node not in _atoms:
        atom = _atoms[node] = Atom(next(_serial))
        atom.word, atom.node, atom.random, atom.is_form = (), node, is_random(node), False
    return _atoms[node]


@lru_cache(maxsize=1 << 18)
def close(word: Word, size: sp.Expr = sp.S.One) -> tuple[Coefficient, Monomial]:
    """The trace of a word, as a factor and atoms. The trace of the empty word is `size`."""
    cuts = [i + 1 for i, part in enumerate(word) if part.is_column]
    if cuts:
        # A product that passes through dimension 1 falls apart into bilinear forms.
        forms = [join(word[cuts[-1] :], word[: cuts[0]])] + [word[cuts[i] : cuts[i + 1]] for i in range(len(cuts) - 1)]
        factor, atoms = ONE, []
        for form in forms:
            if len(form) == 2 and isinstance(form[1].base, Ones) and form[0] is form[1].T:
                factor *= Coefficient.of(form[1].rows)
            elif form:
                atoms.append(_loop(form))
        return factor, tuple(sorted(atoms))
    return (ONE, (_loop(wrapped(word)),)) if word else (Coefficient.of(size), ())


def _loop(word: Word) -> Atom:
    word = least_turn(word, transpose(word))
    atom = _atoms.get(word)
    if atom is None:
        atom = _atoms[word] = Atom(next(_serial))
        atom.word, atom.random, atom.is_form = word, any(part.random for part in word), word[-1].is_column
    return atom


def times(*monomials: Iterable[Atom]) -> Monomial:
    return tuple(sorted([atom for monomial in monomials for atom in monomial]))
