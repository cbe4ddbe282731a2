"""Random square matrices for spectra and spikes, in the trees of `grammar`. Here the leaf z stands for i."""

from dataclasses import dataclass, replace

import numpy as np
import sympy as sp
from gate.grammar import Draws, Grammar, Style, elsewhere, fixed, leaves, minus, numeric, outer, over, symbolic, values
from hypothesis import strategies as st

SIZE = 160
WIGNER = ("scale", "0.7", ("add", "G", ("T", "G")))


def plus_i(real, imaginary, sign="1"):
    return ("add", real, ("scale", sign, "z", imaginary))


def sandwich(side, middle):
    return ("mul", side, middle, ("T", side))


class Matrices(Grammar):
    """Most have a real spectrum and a limit. Those that have not must be refused."""

    def strength(self):
        return self.pick("0.3", "lam", "2.5", "4", "7")

    def shift(self):
        return ("scale", self.pick("-1", "1"), self.number(), self.pick("I", "A", "C"))

    def gram(self):
        data, root = self.data(), self.pick("I", "root", "B")
        return self.pick(
            outer(data, data),
            outer(data, data),
            self.pick("W", "cov"),
            ("mul", self.pick("Z", ("mul", "root", "Z")), self.pick("D", "fD"), ("T", "Z"), "root"),
            ("scale", "0.5", sandwich(root, outer(plus_i("Z", "Y"), plus_i("Z", "Y", "-1")))),
        )

    def hermitian(self):
        return self.pick(
            lambda: outer(data := self.data(), data),
            lambda: ("scale", self.number(), self.pick("W", "cov", WIGNER, outer("Z", "Z"))),
            lambda: ("add", self.pick("W", "cov", WIGNER, outer("Z", "Z")), self.shift()),
            lambda: ("add", ("scale", self.pick("-1", self.number()), WIGNER), self.pick("W", outer("Y", "Y"))),
            lambda: ("add", ("scale", "z", minus("G", ("T", "G"))), self.shift()),
            lambda: sandwich(self.pick("I", "root", "B"), outer(plus_i("Z", "Y"), plus_i("Z", "Y", "-1"))),
            lambda: sandwich(self.pick("root", "B", "A"), self.pick(WIGNER, outer("Z", "Z"))),
        )

    def law(self):
        """A matrix for rs.spectrum."""
        one, wide = self.hermitian(), self.pick("Z", ("mul", "root", "Z"), ("add", "Z", outer("b", "ones")))
        simple = self.pick("W", "cov", outer("Z", "Z"))
        return self.pick(
            one,
            self.gram,
            self.symmetric,
            lambda: ("add", one, outer(u := self.vector(), u)),
            lambda: ("add", self.gram(), self.shift()),
            lambda: ("add", ("pow", one, self.pick(2, 3)), ("scale", "-1", self.number(), one)),
            lambda: ("inv", ("add", self.gram(), ("scale", self.number(), self.pick("I", "I", "C")))),
            lambda: ("mul", simple, self.pick("A", "C", WIGNER, outer("Y", "Y"), ("inv", outer("Y", "Y")))),
            lambda: ("scale", self.number(), ("mul", ("T", wide), self.pick("I", "A", "C"), wide)),
            lambda: ("scale", over("p", ("tr", simple)), one),
            lambda: self.pick(
                ("add", one, self.pick("G", "B", ("scale", "z", "A"), ("scale", "z", self.number(), "W"))),
                ("mul", one, self.pick("A", "B", WIGNER)),
                ("add", ("pow", WIGNER, 2), ("scale", self.number(), simple)),
                ("add", one, ("scale", ("dot", self.pick("x", "y"), self.pick("b", "v")), "C")),
            ),
        )

    def direction(self):
        return self.pick("b", "v", "b", "v", self.vector, ("mul", "C", "v"), plus_i("b", "v"))

    def spiked(self):
        """A matrix for rs.spikes."""
        u, bulk, strength = self.vector(), self.hermitian(), self.strength()
        signed, simple = self.pick(strength, strength, f"-{self.pick('0.9', '4')}"), self.pick("W", outer("Z", "Z"))
        spike, data = ("scale", signed, outer(u, u)), self.pick("Z", ("mul", "root", "Z"), ("mul", "Z", "D"))
        mean = ("add", data, ("scale", strength, outer(self.pick("b", "v"), self.pick("ones", "e"))))
        return self.pick(
            ("add", bulk, spike),
            ("add", bulk, spike),
            ("add", bulk, ("scale", signed, outer("U", "U"))),
            ("add", bulk, ("scale", signed, outer(plus_i("b", "v"), plus_i("b", "v", "-1")))),
            ("add", bulk, ("scale", strength, ("add", outer(u, "v"), outer("v", u)))),
            sandwich(("add", "I", ("scale", signed, outer("v", "v"))), bulk),
            outer(mean, mean),
            ("inv", ("add", simple, "I", ("scale", strength, outer(u, u)))),
            ("mul", ("add", "I", ("scale", strength, outer(u, u))), simple),
            ("add", self.pick(simple, WIGNER), ("scale", signed, outer(u, self.direction()))),
            self.pick(
                ("add", bulk, ("scale", strength, minus(outer("b", "v"), outer("v", "b")))),
                ("add", bulk, spike, self.pick(outer("y", "v"), sandwich(outer("v", "v"), outer("y", "y")))),
                ("add", bulk, ("scale", "p", outer("v", "v")), ("scale", signed, outer("b", "b"))),
                ("add", WIGNER, ("scale", strength, sandwich(simple, outer("v", "v")))),
                ("scale", self.pick("n", over("1", "p")), ("add", bulk, spike)),
            ),
        )


@dataclass(frozen=True)
class Case:
    """With `commuting`, the fixed matrices are diagonal, and the engines get the sizes that NumPy has.

    Otherwise no two commute, and the engines get one block of the pattern, which has the same limit.
    """

    matrix: object
    vector: object
    commuting: bool
    style: Style

    def __repr__(self):
        return repr((self.matrix, self.vector, self.commuting, self.style))

    def expression(self, tree):
        return symbolic(tree, self.style).xreplace({leaves()["z"]: sp.I})

    def values(self):
        if not self.commuting:
            return values(4, self.style)
        arrays = {name: np.diag(array) if name[0] in "ABC" else array for name, array in _commuting().items()}
        return values(SIZE, self.style) | {self.style.name(name): array for name, array in arrays.items()}

    def drawn(self, count):
        """The matrix and the vector in NumPy."""
        draws = Draws(SIZE, count)
        draws.update(_commuting() if self.commuting else {}, z=np.full((1, 1), 1j))
        if self.commuting:
            draws.update(root=np.sqrt(draws["C"]), rootc=np.sqrt(draws["Cc"]))
        return numeric(self.matrix, draws), np.broadcast_to(numeric(self.vector, draws), (count, SIZE, 1))

    def plain(self):
        return replace(self, style=Style())


def _commuting():
    order = np.argsort(np.arange(SIZE) % 4, kind="stable")
    arrays = {name: array[order] for name, array in fixed(SIZE).items()}
    return arrays | {name: np.diag(np.diag(fixed(SIZE)[name])[order]) for name in arrays if name[0] in "ABC"}


def _contains(tree, names):
    return any(_contains(each, names) for each in tree) if isinstance(tree, tuple) else tree in names


def cases(draw_one, other_ensembles=False):
    def build(random):
        grammar = Matrices(random)
        matrix, vector = draw_one(grammar), grammar.direction() if draw_one is Matrices.spiked else "v"
        # These hold a term such as 1/n, which one block does not stand for.
        commuting = _contains((matrix, vector), ("cov", "x", "p", "n")) or random.random() < 0.5
        if other_ensembles:
            matrix, vector = elsewhere((matrix, vector), random)
        renamed, reordered, floats = (random.random() < 0.12 for _ in range(3))
        return Case(matrix, vector, commuting, Style(renamed, reordered, floats=floats))

    return st.randoms(use_true_random=True).map(build)
