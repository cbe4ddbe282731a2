"""The scalar system behind a deterministic equivalent: how it is gathered, reduced and differentiated."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import sympy as sp
from sympy.utilities.iterables import strongly_connected_components

from ...core.checks import is_random, nodes
from ...core.errors import NotComputable
from ...core.scalars import Dot, ScalarNode, Tr
from ..coefficients import Coefficient
from .algebra import Algebra
from .core import Core
from .inequalities import roots
from .letters import Abbreviation, Average, Bar, Base, Determinant, Letter, Poly, Resolvent, Trace, add
from .paths import Paths
from .pencil import Linearisation, Pencil
from .tidy import SHORT, size, tidy

# A linear unknown whose formula has at most this many leaves gets no name.
WRITTEN_OUT = 30
LARGEST_RANK = 50


class Stage(NamedTuple):
    """Unknowns that are solved together: those of one inverse, or a linear block if `core` is None."""

    unknowns: tuple[sp.Symbol, ...]
    core: Core | None


class System:
    """Equations ``unknown = right-hand side``, in stages of which each needs only the earlier ones.

    Every other symbol that the derivation made has a meaning in `algebra`: a trace, a mean or a formula.
    """

    def __init__(self, finite: frozenset[sp.Expr]) -> None:
        self.algebra = Algebra(finite)
        self.equations: dict[sp.Symbol, sp.Expr] = {}
        self.stages: list[Stage] = []
        self.solved: set[sp.Symbol] = set()
        self.linearisation = Linearisation(self.algebra, self.scalar)
        self._cores: dict[Hashable, Core] = {}
        self._scalars: dict[sp.Expr, sp.Expr] = {}
        self._eliminated: dict[sp.Expr, sp.Expr] = {}
        self._known: dict[sp.Expr, sp.Expr] = {}
        self._blocks: dict[tuple[sp.Expr, ...], list[sp.Expr]] = {}
        self.linear: set[sp.Symbol] = set()
        self._changes: dict[tuple[Base, sp.Symbol], Poly] = {}
        self._slopes: dict[tuple[sp.Symbol, sp.Symbol], sp.Expr] = {}

    def scalar(self, expr: sp.Expr) -> sp.Expr:
        """The equivalent of a scalar. Traces and forms concentrate, so a function of them is taken of their limits."""
        if expr.is_Atom:
            return expr
        if expr not in self._scalars:
            self._scalars[expr] = self._translate(expr)
        return self._scalars[expr]

    def core(self, pencil: Pencil) -> Core:
        identity = pencil.identity()
        if identity not in self._cores:
            core = self._cores[identity] = Core(self.algebra, pencil)
            # The traces of the inverses themselves are the unknowns that people keep.
            order = sorted(core.unknowns, key=lambda unknown: unknown.pair.gap[0] in pencil.inverses)
            ridgeless = any(() not in pencil.fixed.get((node, node), {}) for node in pencil.inverses)
            kept = self._reduce({symbol: self.tidy(core.equations[symbol]) for symbol, _, _ in order}, ridgeless)
            for symbol in kept:
                self._recognise(symbol, self.equations[symbol])
            self.stages.append(Stage(() if self._repeats(kept, pencil.inverses[0]) else kept, core))
        return self._cores[identity]

    def parts(self, symbol: sp.Symbol) -> set[sp.Symbol]:
        """The symbols that the meaning of `symbol` mentions."""
        meaning = self.algebra.meanings.get(symbol, sp.S.Zero)
        if isinstance(meaning, Trace):
            return {part for letter in meaning.word for part in letter.base.symbols}
        if isinstance(meaning, Determinant):
            terms = [term for poly in meaning.blocks.values() for term in poly.items()]
            return {s for word, c in terms for s in c.free_symbols.union(*(letter.base.symbols for letter in word))}
        if isinstance(meaning, Average):
            return set(meaning.integrand.free_symbols) - set(meaning.variables)
        return {meaning.symbol} if isinstance(meaning, Bar) else set(meaning.free_symbols)

    def needs(self, exprs: Iterable[sp.Expr]) -> set[sp.Symbol]:
        """Every symbol on which `exprs` depend, down to unknowns and parameters."""
        found: set[sp.Symbol] = set()
        waiting = [symbol for expr in exprs for symbol in expr.free_symbols]
        while waiting:
            if (symbol := waiting.pop()) not in found:
                found.add(symbol)
                waiting += self.parts(symbol)
        return found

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

    def diff(self, expr: sp.Expr, variable: sp.Symbol) -> sp.Expr:
        """The derivative through formulas, traces and means, with the other unknowns held fixed."""
        slopes = {symbol: self._slope(symbol, variable) for symbol in sp.ordered(expr.free_symbols)}
        return sp.Add(*(expr.diff(symbol) * slope for symbol, slope in slopes.items() if slope != 0))

    def unfolded(self, expr: sp.Expr, variables: Iterable[sp.Symbol] | None = None) -> sp.Expr:
        """`expr` with its named formulas written out: all of them, or those that depend on `variables`."""
        variables = None if variables is None else set(variables)
        formulas = {
            symbol: self.unfolded(meaning, variables)
            for symbol in expr.free_symbols
            if isinstance(meaning := self.algebra.meanings.get(symbol), sp.Expr)
            and (variables is None or variables & self.needs([symbol]))
        }
        return expr.xreplace(formulas)

    def tidy(self, expr: sp.Expr) -> sp.Expr:
        """`expr` in a short form, with the traces that are unknowns already written as those."""
        meanings = self.algebra.meanings
        closed = {}
        for symbol in expr.free_symbols:
            if isinstance(meanings.get(symbol), sp.Expr):
                # A closed form, which needs no unknown, is written out unless it is long.
                is_closed = all(part in meanings or not part.is_Dummy for part in self.needs([symbol]))
                formula = self.unfolded(symbol) if is_closed or size(meanings[symbol]) <= SHORT else None
                if formula is not None and size(formula) <= (2 * WRITTEN_OUT if is_closed else SHORT):
                    closed[symbol] = formula
        expr = expr.xreplace(closed | self._known)
        traces = {symbol for symbol in expr.free_symbols if isinstance(meanings.get(symbol), Trace | Average)}
        forms = [tidy(expr, traces | self.linear)]
        if traces & self._eliminated.keys():
            forms.append(tidy(expr.xreplace(self._eliminated), traces))
        return min(forms, key=size)

    def _repeats(self, unknowns: Sequence[sp.Symbol], inverted: sp.MatrixExpr) -> bool:
        """Whether these are the equations of the transposed inverse again; if so, they take its unknowns."""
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

    def _eliminate(self, symbol: sp.Symbol, solution: sp.Expr) -> None:
        """If a solved unknown is a function of one trace, later formulas may be shorter with it in place of that trace."""
        traces = [part for part in solution.free_symbols if isinstance(self.algebra.meanings.get(part), Trace)]
        if (
            len(traces) == 1
            and size(solution) <= WRITTEN_OUT
            and all(s.is_Dummy or s.is_nonzero for s in solution.free_symbols)
        ):
            for root in roots(solution - symbol, traces[0], degree=1) or []:
                self._eliminated[traces[0]] = root

    def _translate(self, expr: sp.Expr) -> sp.Expr:
        if isinstance(expr, Tr | sp.Trace):
            return self._trace(expr.args[0])
        if isinstance(expr, Dot):
            return self._trace(sp.MatMul(sp.Transpose(expr.left), expr.right))
        if isinstance(expr, ScalarNode) or any(arg.is_Matrix for arg in expr.args):
            kind = "a random matrix" if is_random(expr) else "a matrix"
            raise NotComputable(f"{expr} is a function of {kind} other than its trace or a bilinear form")
        args = [self.scalar(arg) for arg in expr.args]
        return expr if args == list(expr.args) else expr.func(*args)

    def _trace(self, matrix: sp.MatrixExpr) -> sp.Expr:
        pencil = self.linearisation.pencil(matrix)
        paths = Paths(self.algebra, pencil, {start: self.core(part) for start, part in pencil.parts.items()})
        value = paths.value()
        rights: dict[sp.Symbol, sp.Expr] = {}
        links, mentioned = [], list(value.free_symbols)
        waiting = [symbol for symbol in paths.unknowns if symbol in mentioned]
        while waiting:
            if (symbol := waiting.pop()) not in rights:
                rights[symbol] = paths.right_side(symbol)
                mentioned = sorted(rights[symbol].free_symbols & paths.unknowns.keys(), key=lambda s: s.dummy_index)
                links += [(symbol, other) for other in mentioned]
                waiting += mentioned

        symbols = [symbol for symbol in paths.unknowns if symbol in rights]
        self.linear.update(symbols)
        same: dict[sp.Symbol, sp.Expr] = {}
        for component in strongly_connected_components((symbols, links)):
            block = [symbol for symbol in symbols if symbol in component]
            same |= self._linear_block({symbol: self.tidy(rights[symbol].xreplace(same)) for symbol in block})
        return self.tidy(value.xreplace(same))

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
                slope = right.diff(symbol)
                slope = Coefficient.of(slope).expr() if ridgeless else slope
                if symbol not in slope.free_symbols:
                    if slope == 1:
                        raise NotComputable("the limit is infinite: a square sample covariance has no bounded inverse")
                    solution = self.tidy(right.xreplace({symbol: sp.S.Zero})) / (1 - self.tidy(slope))
                    meanings[symbol] = solution if slope.atoms(sp.Dummy) and not ridgeless else self.tidy(solution)
                    self.solved.add(symbol)
                    self._eliminate(symbol, meanings[symbol])
                    return ()
        self.equations |= {symbol: equations[symbol] for symbol in kept}
        return tuple(kept)

    def _slope(self, symbol: sp.Symbol, variable: sp.Symbol) -> sp.Expr:
        if symbol == variable or variable not in self.needs([symbol]):
            return sp.S(int(symbol == variable))
        if (symbol, variable) not in self._slopes:
            meaning = self.algebra.meanings[symbol]
            if isinstance(meaning, Trace):
                slope = self.algebra.trace(self._change({meaning.word: sp.S.One}, variable), meaning.word[0].rows)
            elif isinstance(meaning, Average):
                slope = self.algebra.average(self.diff(meaning.integrand, variable))
            else:
                slope = self.diff(meaning, variable)
            self._slopes[symbol, variable] = slope if slope.is_Atom else self.algebra.symbol(slope)
        return self._slopes[symbol, variable]

    def _change(self, poly: Poly, variable: sp.Symbol) -> Poly:
        """The derivative of a polynomial, by the product rule."""
        terms = [{word: self.diff(coefficient, variable) for word, coefficient in poly.items()}]
        for word, coefficient in poly.items():
            for i, letter in enumerate(word):
                if variable in self.needs(letter.base.symbols):
                    change = self._letter_change(letter, variable)
                    terms.append(self.algebra.multiply({word[:i]: coefficient}, change, {word[i + 1 :]: sp.S.One}))
        return add(*terms)

    def _letter_change(self, letter: Letter, variable: sp.Symbol) -> Poly:
        algebra, (base, power, transposed) = self.algebra, letter
        if not isinstance(base, Resolvent | Abbreviation) or power != int(power):
            raise NotComputable(f"{variable} stands under a matrix square root, which has no rational derivative")
        if (base, variable) not in self._changes:
            change, itself = algebra.abbreviated(self._change(base.argument, variable)), (Letter(base),)
            if isinstance(base, Resolvent):
                change = algebra.multiply({itself: sp.S.NegativeOne}, change, {itself: sp.S.One})
            self._changes[base, variable] = change
        change = algebra.transpose(self._changes[base, variable]) if transposed else self._changes[base, variable]
        powers = [{(letter._replace(power=k),) if k else (): sp.S.One} for k in range(int(power))]
        return add(*(algebra.multiply(left, change, right) for left, right in zip(powers, powers[::-1], strict=True)))


def finite_sizes(exprs: Iterable[sp.Basic]) -> frozenset[sp.Expr]:
    """The dimensions that do not grow: 1, and any number that is small beside the largest dimension."""
    sizes = {sp.S(length) for expr in exprs for node in nodes(expr) if node.is_Matrix for length in node.shape}
    bound = min(LARGEST_RANK, max((length / 10 if length.is_Integer else LARGEST_RANK for length in sizes), default=1))
    return frozenset({sp.S.One, *(length for length in sizes if length.is_Integer and length <= bound)})
