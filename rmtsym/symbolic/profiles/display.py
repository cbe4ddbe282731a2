"""The equations of a variance profile as a paper would print them: a resolvent for each pivot, and vector unknowns."""

import operator
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import sympy as sp

from ...core.checks import is_random, names, nodes
from ...core.entrywise import Hadamard
from ...core.implicit import Diag, ImplicitMatrix, ImplicitScalar
from ...core.scalars import Dot, LogDet, Tr, product
from ...core.steps import Step
from ...core.text import Prose
from ...core.typical import Deviation, untagged
from ..dyson.compact import length
from ..dyson.finite_rank import as_row_times_column
from ..dyson.formulas import Formulas
from ..dyson.limit import Limit
from ..rewrite.entrywise import Rewriting
from ..rewrite.terms import all_ones
from .elimination import Ring
from .pencil import ProfilePencil, pencil_of

# A longer block gets a name.
_LONGEST = 12
REGIME = Prose(
    "The dimensions grow in proportion, every inverse stays bounded, and many entries count in each row and column of "
    "a profile. Then traces and bilinear forms concentrate, and only the nested pairings of an entry with itself count."
)
Blocks = dict[tuple[int, int], sp.MatrixExpr]


class Writer:
    """Writes limits in named parts. `places` has the pencil and the index of each unknown."""

    def __init__(self, finite: frozenset[sp.Expr]) -> None:
        self._finite, self._stems = finite, dict[sp.Expr, str]()
        self._rights, self._named = dict[sp.Expr, sp.Expr](), dict[sp.Expr, sp.Expr]()
        self.places: dict[sp.Expr, tuple[ProfilePencil, int]] = {}
        self._ring = Ring[sp.MatrixExpr](self._times, operator.add, operator.neg, self._inverse)
        self.scalar = cache(self._scalar)

    def formulas(self, values: Sequence[sp.Expr], taken: set[str]) -> Formulas:
        """Only the lines that `values` need, with equal ones merged."""
        lines, needed = self._rights | self._named, dict[sp.Expr, None]()
        same = _equal_lines(lines)
        lines = {name: _tidied(right.xreplace(same)) for name, right in lines.items() if same[name] == name}
        values = [_tidied(value.xreplace(same)) for value in values]
        waiting = list(values)
        while waiting:
            new = [node for node in nodes(waiting.pop()) if node in lines and node not in needed]
            needed |= dict.fromkeys(new)
            waiting += [lines[name] for name in new]
        rule = {}
        for stem in dict.fromkeys(self._stems.values()):
            own = [name for name in lines if name in needed and self._stems[name] == stem]
            letter = stem
            while any(name.split("_")[0] == letter for name in taken):
                letter += "'"
            for k, name in enumerate(own, 1):
                rule[name] = _symbol(f"{letter}_{k}" if len(own) > 1 else letter, name)
        self.places = {rule[name]: place for name, place in self.places.items() if name in rule}
        rights, named = (
            {rule[name]: lines[name].xreplace(rule) for name in part if name in rule}
            for part in (self._rights, self._named)
        )
        return Formulas([value.xreplace(rule) for value in values], rights, named, {})

    def capacitance(self, matrix: sp.MatrixExpr) -> sp.Expr:
        """The determinant that vanishes where `matrix` is singular, though its bulk is not."""
        pencil = pencil_of(sp.Inverse(matrix), self._finite)
        blocks = self._swept(pencil)[0]
        small = {place: block for place, block in blocks.items() if set(place) <= set(pencil.small)}
        rows = [
            [small.get((i, j), sp.ZeroMatrix(pencil.sizes[i], pencil.sizes[j])) for j in pencil.small]
            for i in pencil.small
        ]
        if not rows:
            return sp.S.One
        if all(pencil.sizes[node] == 1 for node in pencil.small):
            entries = sp.ImmutableMatrix([[_trace(block) for block in row] for row in rows])
            if len(rows) == 2:
                return entries[0, 0] * entries[1, 1] - entries[0, 1] * entries[1, 0]
            return entries[0] if len(rows) == 1 else sp.Determinant(entries)
        return sp.Determinant(rows[0][0] if len(rows) == 1 else sp.BlockMatrix(rows))

    def _scalar(self, expr: sp.Expr) -> sp.Expr:
        """`expr`, which may be a fixed matrix, with the limit of each random scalar in it."""
        if not is_random(expr):
            return untagged(expr)
        if isinstance(expr, LogDet):
            return self._log_modulus(expr.arg)
        if not isinstance(expr, Tr | Dot):
            return expr.func(*map(self.scalar, expr.args))
        pencil = pencil_of(as_row_times_column(expr), self._finite)
        blocks = self._swept(pencil)[0]
        if 0 in pencil.small:
            blocks = {place: block for place, block in blocks.items() if set(place) <= set(pencil.small)}
            self._ring.sweep(blocks, sorted(pencil.small, key=lambda node: node in pencil.inverses))
        return _trace(blocks[0, 1]) if (0, 1) in blocks else sp.S.Zero

    def _log_modulus(self, matrix: sp.MatrixExpr) -> sp.Expr:
        """The stationary value of the Dyson equation, less that of each inner inverse."""
        pencil = pencil_of(sp.Inverse(matrix), self._finite)
        blocks, pivots, edges = self._swept(pencil)
        large = [(place, edge) for place, edge in edges if {*place} <= {*pencil.large} and place[::-1] in blocks]
        terms = [_trace(blocks[place[::-1]] * edge) for place, edge in large]
        # The pairs Z Z' and Z' Z of a single matrix give the same sum.
        energy = terms[0] if len(terms) == len(pencil.edges) == 2 else sp.Add(*terms) / 2
        inner = [argument for node, argument in pencil.inverses.items() if node in pencil.large][:-1]
        own = (LogDet(pivot) if pivot.is_Identity else -LogDet(self._inverse(pivot)) for pivot in pivots)
        return sp.Add(*own, energy, *(-self._log_modulus(argument) for argument in inner))

    def _swept(self, pencil: ProfilePencil) -> tuple[Blocks, list[sp.MatrixExpr], list[tuple[tuple[int, int], Any]]]:
        """The inverse of the bulk with its Schur complement, the pivots, and the edges of the self-energy."""
        unknowns = [
            self._new("t", sp.S.One) if unknown.profile is None else self._new("d", sp.ZeroMatrix(unknown.size, 1))
            for unknown in pencil.unknowns
        ]
        edges = []
        for index, start, end, weight in pencil.closures:
            middle = Diag(unknowns[index]) if unknowns[index].is_Matrix else unknowns[index]
            edges.append(((start.node, end.node), self.scalar(weight * start.factor * middle * end.factor)))
        blocks = {(k, k): sp.Identity(size) for k, size in enumerate(pencil.sizes) if k not in pencil.inverses}
        for place, edge in [*pencil.fixed.items(), *edges]:
            for term in edge.args if edge.is_MatAdd else [edge]:
                self._ring.add(blocks, place, -self.scalar(term))
        pivots = self._ring.sweep(blocks, pencil.large)
        for index, (name, (end, start, profile, weight, _)) in enumerate(zip(unknowns, pencil.unknowns, strict=True)):
            between = self.scalar(end.factor) * blocks[end.node, start.node] * self.scalar(start.factor)
            sign = -1 if between.is_MatMul and between.as_coeff_matrices()[0].could_extract_minus_sign() else 1
            right = _trace(between) if profile is None else sign * _in_chances(profile) * Diag(sign * between)
            self._rights[name], self.places[name] = weight * right, (pencil, index)
        return blocks, pivots, edges

    def _times(self, left: sp.MatrixExpr, right: sp.MatrixExpr) -> sp.MatrixExpr:
        return self._short(left) * self._short(right)

    def _short(self, block: sp.MatrixExpr) -> sp.MatrixExpr:
        return block if length(block) <= _LONGEST else self._define("G", block)

    def _inverse(self, pivot: sp.MatrixExpr) -> sp.MatrixExpr:
        stem = "K" if sp.expand(pivot.rows) in self._finite else "R"
        return pivot if pivot.is_Identity else self._define(stem, sp.Inverse(pivot))

    def _define(self, stem: str, matrix: sp.MatrixExpr) -> sp.MatrixExpr:
        name = next((name for name, known in self._named.items() if known == matrix), None)
        if name is None:
            self._named[name := self._new(stem, matrix)] = matrix
        return name

    def _new(self, stem: str, like: sp.Expr) -> sp.Expr:
        self._stems[name := _symbol(f"#{len(self._stems):03}", like)] = stem
        return name


class ProfileLimit(Limit):
    """A limit whose `sources` hold a profile once they are rewritten. A subclass writes its values."""

    def __init__(self, sources: Sequence[sp.Expr], rewriting: Rewriting) -> None:
        self.sources, self.rewriting = tuple(sources), rewriting
        self.finite = rewriting.sizes.scale.finite

    def _written(self, writer: Writer) -> list[sp.Expr]:
        raise NotImplementedError

    @cached_property
    def _writing(self) -> tuple[Formulas, dict[sp.Expr, tuple[ProfilePencil, int]]]:
        writer = Writer(self.finite)
        return writer.formulas(self._written(writer), names(*self.sources, *self.rewriting.exprs)), writer.places

    @cached_property
    def display(self) -> Formulas:
        return self._writing[0]

    @cached_property
    def as_printed(self) -> tuple[Formulas, list[sp.Basic]]:
        return self.display, []

    @cached_property
    def conditions(self) -> list[sp.Basic]:
        return []

    def system_steps(self) -> list[Step]:
        text = "Each pair of noises becomes a diagonal matrix. Eliminating the blocks of the pencil leaves"
        lines = [*self.equations, *self.definitions]
        return [Step("assumed", REGIME), *([Step("derived", text, lines)] if lines else [])]


def _symbol(name: str, like: sp.Expr) -> sp.Expr:
    return ImplicitMatrix(name, *like.shape) if like.is_Matrix else ImplicitScalar(name)


def _trace(matrix: sp.MatrixExpr) -> sp.Expr:
    """A row times a column is written as a form."""
    if matrix.is_MatAdd or matrix.is_ZeroMatrix:
        return sp.Add(*(_trace(term) for term in matrix.args if term.is_Matrix))
    scale, (first, *others) = matrix.as_coeff_matrices() if matrix.is_MatMul else (1, [matrix])
    if others and matrix.rows == 1 and first.cols != 1:
        return scale * Dot(first.T, product(others))
    return scale * _trace(first) if first.is_MatAdd and not others else Tr(matrix)


def _in_chances(profile: sp.MatrixExpr) -> sp.MatrixExpr:
    """With q (1 - q) for the square of the deviation of a Bernoulli entry."""
    factors = list(profile.args) if isinstance(profile, Hadamard) else [profile]
    for factor in [x for x in dict.fromkeys(factors) if isinstance(x, Deviation) and factors.count(x) == 2]:
        factors = [*(x for x in factors if x != factor), factor.body, all_ones(*factor.shape) - factor.body]
    return Hadamard(*factors)


def _tidied(formula: sp.Expr) -> sp.Expr:
    """With the terms of each sum of matrices collected and sorted."""
    return formula.replace(lambda node: isinstance(node, sp.MatAdd | sp.MatMul), lambda node: node.doit(deep=False))


def _equal_lines(lines: dict[sp.Expr, sp.Expr]) -> dict[sp.Expr, sp.Expr]:
    """For each name, the first with the same equation. Names are taken to be equal until their equations differ."""
    keys: dict[sp.Expr, object] = {name: getattr(name, "shape", ()) for name in lines}
    count = 0
    while True:
        firsts: dict[object, sp.Expr] = {}
        same = {name: firsts.setdefault(key, name) for name, key in keys.items()}
        if len(firsts) == count:
            return same
        count, keys = len(firsts), {name: (same[name], _tidied(right.xreplace(same))) for name, right in lines.items()}
