"""The equations of a derivation, stage by stage, and how each stage is reduced."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import sympy as sp
from sympy.utilities.iterables import strongly_connected_components

from ...core.errors import NotComputable
from ..algebra.coefficients import Coefficient
from ..algebra.words import Word
from . import thin
from .algebra import Algebra
from .core import Core, Transposed
from .letters import Average, Poly, SmallSystem, Trace
from .pencil import Pencil
from .rational import closed_solution, multiples
from .symbols import Symbols
from .tidy import MOST_LEAVES, SHORT, lowest, size, slope_of, tidy

# A linear unknown whose formula has at most this many leaves gets no name.
WRITTEN_OUT = 30
# A long formula in this few symbols is far shorter in lowest terms.
_FEW_SYMBOLS = 2
# Past this many symbols, or leaves written out, lowest terms take long to find.
_RATIONAL_SYMBOLS, _RATIONAL_LEAVES = 8, 20_000
# The formulas of an elimination grow exponentially with the number of blocks and unknowns.
_LARGEST_SYSTEM = 40


def _check_size(count: int, what: str) -> None:
    if count > _LARGEST_SYSTEM:
        raise NotComputable(
            f"too many random matrices occur under one inverse: its Dyson equation has {count} {what}, and at most "
            f"{_LARGEST_SYSTEM} are taken"
        )


class Stage(NamedTuple):
    """Unknowns that are solved together: those of one inverse, or a linear block if `core` is None."""

    unknowns: tuple[sp.Symbol, ...]
    core: Core | None


class Stages(Symbols):
    """Equations ``unknown = right-hand side``, in stages of which each needs only the earlier ones.

    Every other symbol that the derivation made has a meaning in `algebra`: a trace, a mean or a formula.
    """

    algebra_type = Algebra

    # Lowest terms keep derivatives of the equations short, but lose digits next to an atom of the spectrum.
    prefers_lowest_terms = False

    def __init__(self, finite: frozenset[sp.Expr]) -> None:
        super().__init__(self.algebra_type(finite))
        self.equations: dict[sp.Symbol, sp.Expr] = {}
        self.stages: list[Stage] = []
        self.solved: set[sp.Symbol] = set()
        self._cores: dict[object, Core] = {}
        self._known: dict[sp.Expr, sp.Expr] = {}
        self._blocks: dict[tuple[sp.Expr, ...], list[sp.Expr]] = {}
        self.linear: set[sp.Symbol] = set()
        # What a formula was before it was multiplied out: an entry of a small solution, or a product of two vectors.
        self.small: dict[SmallSystem, list[sp.Symbol]] = {}
        self.vectors: dict[sp.Symbol, tuple[Poly, Word, Poly]] = {}

    def core(self, pencil: Pencil) -> Core:
        identity = pencil.identity()
        if identity not in self._cores:
            _check_size(len(pencil.sizes), "blocks")
            core = self._cores[identity] = Core(self.algebra, pencil)
            _check_size(len(core.unknowns), "unknowns")
            # The traces of the inverses themselves are the unknowns that people keep.
            order = sorted(core.unknowns, key=lambda unknown: unknown.pair.gap[0] in pencil.inverses)
            ridgeless = any(() not in pencil.fixed.get((node, node), {}) for node in pencil.inverses)
            kept = self._reduce(
                {symbol: self._tidy(core.equations[symbol], SHORT) for symbol, _, _ in order}, ridgeless
            )
            for symbol in kept:
                self._recognise(symbol, self.equations[symbol])
            self.stages.append(Stage(() if self._repeats(kept, pencil.inverses[0]) else kept, core))
        return self._cores[identity]

    def upright(self, pencil: Pencil) -> Core | Transposed:
        """The core of an inverse. That of a conjugate shares the unknowns of its transpose."""
        if pencil.mirror is None or pencil.identity() in self._cores:
            return self.core(pencil)
        return Transposed(self.core(pencil.mirror[0]), pencil.mirror[1])

    def relevant(self, exprs: Iterable[sp.Expr]) -> tuple[list[Stage], set[sp.Symbol]]:
        """The stages that `exprs` rest on, and every symbol that those and `exprs` depend on.

        Every inverse counts, even one whose unknowns cancel, since it must be bounded.
        """
        needed, stages = self.needs(exprs), []
        for stage in reversed(self.stages):
            if stage.core or needed.intersection(stage.unknowns):
                stages.append(stage)
                needed |= self.needs([*stage.unknowns, *(self.equations[symbol] for symbol in stage.unknowns)])
        return stages[::-1], needed

    def tidy(self, expr: sp.Expr) -> sp.Expr:
        """`expr` in a short form, with the traces that are unknowns already written as those."""
        return min((self._tidy(expr, most) for most in (SHORT, 0)), key=size)

    def _tidy(self, expr: sp.Expr, most: int) -> sp.Expr:
        meanings = self.algebra.meanings
        self.algebra.spend(size(expr))
        written = expr.xreplace(self._short_formulas(expr, most) | self._known)
        if size(written) > MOST_LEAVES and len(written.free_symbols - self.linear) <= _FEW_SYMBOLS:
            written = min(written, Coefficient.of(written).expr(), key=size)
        expr = written if size(written) <= max(3 * MOST_LEAVES, size(expr)) else expr.xreplace(self._known)
        traces = {symbol for symbol in expr.free_symbols if isinstance(meanings.get(symbol), Trace | Average)}
        return tidy(expr, traces | self.linear)

    def plain(self, expr: sp.Expr) -> sp.Expr:
        """`expr` with its closed forms written out, in lowest terms."""
        return lowest(expr.xreplace(self._short_formulas(expr, 0)))

    def cancelled(self, expr: sp.Expr) -> sp.Expr:
        """A rational function of the unknowns in lowest terms, if that is far shorter than its chain of formulas."""
        meanings, needed = self.algebra.meanings, self.needs([expr])
        chain = [meanings[symbol] for symbol in needed if isinstance(meanings.get(symbol), sp.Expr)]
        length = sum(map(size, [expr, *chain]))
        if length <= WRITTEN_OUT or not self.is_within_reach(expr, _RATIONAL_LEAVES):
            return expr
        symbols = (written := self.unfolded(expr)).free_symbols
        if len(symbols) > _RATIONAL_SYMBOLS or not all(self.is_closed(s) for s in symbols if s in meanings):
            return expr
        short = tidy(Coefficient.of(written).expr(), [s for s in symbols if s.is_Dummy and s not in meanings])
        return short if 2 * size(short) <= length else expr

    def named(self, expr: sp.Expr) -> sp.Expr:
        return self.algebra.symbol(expr) if size(expr) > SHORT else expr

    def _short_formulas(self, expr: sp.Expr, most: int) -> dict[sp.Symbol, sp.Expr]:
        """Those of at `most` so many leaves, multiples of another symbol, and closed forms unless they are long."""
        meanings, found = self.algebra.meanings, {}
        whole = {*self.vectors, *(symbol for symbols in self.small.values() for symbol in symbols)}
        for symbol in expr.free_symbols - whole:
            if isinstance(meaning := meanings.get(symbol), sp.Expr) and whole.isdisjoint(self.needs([symbol])):
                is_multiple = not meaning.has(sp.Add) and len(meaning.atoms(sp.Dummy)) == 1
                limit = 2 * WRITTEN_OUT if self.is_closed(symbol) else SHORT if is_multiple else most
                is_near = size(meaning) <= 4 * limit and self.is_within_reach(symbol, MOST_LEAVES)
                if is_near and size(formula := self.unfolded(symbol)) <= limit:
                    found[symbol] = formula
        return found

    def solve_linear(self, rights: Mapping[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
        """Add linear equations, block by block. Returns what to write for their unknowns."""
        links = [(symbol, other) for symbol, right in rights.items() for other in rights if right.has_xfree({other})]
        self.linear.update(rights)
        same: dict[sp.Symbol, sp.Expr] = {}
        for component in strongly_connected_components((list(rights), links)):
            block = {symbol: self.tidy(right.xreplace(same)) for symbol, right in rights.items() if symbol in component}
            zeros = dict.fromkeys(block, sp.S.Zero)
            same |= self._linear_block(block) if any(right.xreplace(zeros) != 0 for right in block.values()) else zeros
        return same

    def add_linear(self, equations: dict[sp.Symbol, sp.Expr]) -> None:
        """Add one block of linear equations as it stands."""
        self.equations |= equations
        self.stages.append(Stage(tuple(equations), None))

    def _repeats(self, unknowns: Sequence[sp.Symbol], inverted: sp.MatrixExpr) -> bool:
        """Whether these are the equations of an earlier inverse with the same bulk; if so, they take its unknowns."""
        if sp.expand(inverted.rows) not in self.algebra.finite:
            inverted = thin.bulk(inverted, self.algebra.finite)
        places = {symbol: sp.Symbol(f"#{i}") for i, symbol in enumerate(unknowns)}
        signature = (inverted, *(self.unfolded(self.equations[symbol]).xreplace(places) for symbol in unknowns))
        earlier = self._blocks.setdefault(signature, list(unknowns))
        if earlier == list(unknowns):
            return False
        for symbol, same in zip(unknowns, earlier, strict=True):
            del self.equations[symbol]
            self.algebra.meanings[symbol] = same
        return True

    def _recognise(self, symbol: sp.Symbol, right: sp.Expr) -> None:
        """Note that a trace is a multiple of `symbol`, if `right` says so and the multiple cannot be infinite."""
        factor, trace = right.as_independent(sp.Dummy, as_Add=False)
        if isinstance(self.algebra.meanings.get(trace), Trace) and sp.numer(factor).is_nonzero:
            self._known.setdefault(trace, symbol / factor)

    def is_closed(self, expr: sp.Expr) -> bool:
        """Whether `expr` needs no unknown."""
        return all(part in self.algebra.meanings or not part.is_Dummy for part in self.needs([expr]))

    def _linear_block(self, equations: dict[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
        """Add linear equations, unless they repeat earlier ones. Returns what to write for their unknowns."""
        (first, right), *others = equations.items()
        if not others and first not in right.free_symbols and size(right) <= WRITTEN_OUT:
            return {first: right}
        places = {symbol: sp.Symbol(f"#{i}") for i, symbol in enumerate(equations)}
        signature = tuple(right.xreplace(places) for right in equations.values())
        if signature not in self._blocks:
            written = list(equations)
            if kept := self._reduce(equations, ridgeless=False):
                self.stages.append(Stage(kept, None))
            elif others:
                written = [s if s in self.solved else self.algebra.meanings[s] for s in equations]
            self._blocks[signature] = written
        return dict(zip(equations, self._blocks[signature], strict=True))

    def _reduce(self, equations: dict[sp.Symbol, sp.Expr], ridgeless: bool) -> tuple[sp.Symbol, ...]:
        """Turn unknowns into formulas wherever that closes no cycle, and solve a lone linear equation."""
        meanings = self.algebra.meanings
        if repeated := multiples(equations):
            meanings |= repeated
            others = {s: self.tidy(right.xreplace(repeated)) for s, right in equations.items() if s not in repeated}
            return self._reduce(others, ridgeless)
        for symbol, right in equations.items():
            traces = [part for part in right.free_symbols if isinstance(meanings.get(part), Trace)]
            if symbol not in self.needs([right]) and not self.needs(traces).intersection(equations):
                meanings[symbol] = right
        kept = [symbol for symbol in equations if symbol not in meanings]
        if len(kept) == 1:
            (symbol,) = kept
            right = self.unfolded(equations[symbol], kept)
            if symbol not in self.needs(right.free_symbols - {symbol}):
                right = Coefficient.of(right).expr() if ridgeless else right
                slope = slope_of(right, symbol)
                slope = Coefficient.of(slope).expr() if ridgeless else slope
                if symbol not in slope.free_symbols:
                    if slope == 1:
                        raise NotComputable("the limit is infinite: a square sample covariance has no bounded inverse")
                    solution = self.tidy(right.xreplace({symbol: sp.S.Zero})) / (1 - self.tidy(slope))
                    meanings[symbol] = solution if slope.atoms(sp.Dummy) and not ridgeless else self.tidy(solution)
                    self.solved.add(symbol)
                    return ()
        elif kept and all(self.is_within_reach(equations[s]) for s in kept):
            rights = {symbol: self.unfolded(equations[symbol]) for symbol in kept}
            traces = [s for s in sp.ordered(sp.Tuple(*rights.values()).free_symbols - {*kept}) if not self.is_closed(s)]
            is_rational = all(right.is_rational_function(*rights, *traces) for right in rights.values())
            if is_rational and (ridgeless or not traces) and (solutions := closed_solution(rights, traces)):
                meanings |= solutions
                self.solved.update(solutions)
                rest = {symbol: self.tidy(rights[symbol]) for symbol in kept if symbol not in solutions}
                return self._reduce(rest, ridgeless)
        shorten = self.prefers_lowest_terms and len(kept) == 2
        self.equations |= {s: self.cancelled(equations[s]) if shorten else equations[s] for s in kept}
        return tuple(kept)
