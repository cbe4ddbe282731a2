"""The scalar system behind a deterministic equivalent: how it is gathered and reduced."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sympy as sp
from sympy.utilities.iterables import strongly_connected_components

from ...core.errors import NotComputable
from ...core.matrices import is_positive
from ...core.scalars import Dot, LogDet, ScalarNode, Tr
from ..algebra.coefficients import Coefficient
from . import thin
from .algebra import Algebra
from .core import Core
from .finite_rank import with_cuts
from .inequalities import roots
from .letters import Average, Trace
from .paths import Paths
from .pencil import Linearisation, Pencil
from .shorten import cancelled, closed_solution, gathered, is_within_reach, multiples, parameters_of
from .symbols import Symbols
from .tidy import MOST_LEAVES, SHORT, size, slope_of, tidy

# A linear unknown whose formula has at most this many leaves gets no name.
WRITTEN_OUT = 30
# A long formula in this few symbols is far shorter in lowest terms.
_FEW_SYMBOLS = 2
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


class System(Symbols):
    """Equations ``unknown = right-hand side``, in stages of which each needs only the earlier ones.

    Every other symbol that the derivation made has a meaning in `algebra`: a trace, a mean or a formula.
    """

    def __init__(self, finite: frozenset[sp.Expr]) -> None:
        super().__init__(Algebra(finite))
        self.equations: dict[sp.Symbol, sp.Expr] = {}
        self.stages: list[Stage] = []
        self.solved: set[sp.Symbol] = set()
        self.linearisation = Linearisation(self.algebra, self.scalar)
        self._cores: dict[object, Core] = {}
        self.limits: dict[sp.Expr, sp.Expr] = {}
        self._eliminated: dict[sp.Expr, sp.Expr] = {}
        self._known: dict[sp.Expr, sp.Expr] = {}
        self._blocks: dict[tuple[sp.Expr, ...], list[sp.Expr]] = {}
        self.linear: set[sp.Symbol] = set()
        self.shortens = True  # off for formulas that are only evaluated

    def scalar(self, expr: sp.Expr) -> sp.Expr:
        """The equivalent of a scalar. Traces and forms concentrate, so a function of them is taken of their limits."""
        if expr.is_Atom:
            return expr
        if expr not in self.limits:
            self.limits[expr] = self._translate(expr)
        return self.limits[expr]

    def core(self, pencil: Pencil) -> Core:
        identity = pencil.identity()
        if identity not in self._cores:
            _check_size(len(pencil.sizes), "blocks")
            core = self._cores[identity] = Core(self.algebra, pencil)
            _check_size(len(core.unknowns), "unknowns")
            # The traces of the inverses themselves are the unknowns that people keep.
            order = sorted(core.unknowns, key=lambda unknown: unknown.pair.gap[0] in pencil.inverses)
            ridgeless = any(() not in pencil.fixed.get((node, node), {}) for node in pencil.inverses)
            kept = self._reduce({symbol: self.tidy(core.equations[symbol]) for symbol, _, _ in order}, ridgeless)
            for symbol in kept:
                self._recognise(symbol, self.equations[symbol])
            self.stages.append(Stage(() if self._repeats(kept, pencil.inverses[0]) else kept, core))
        return self._cores[identity]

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
        meanings = self.algebra.meanings
        self.algebra.spend(size(expr))
        closed = {}
        for symbol in expr.free_symbols:
            if isinstance(meanings.get(symbol), sp.Expr):
                # A closed form, which needs no unknown, is written out unless it is long.
                is_closed = self.is_closed(symbol)
                is_short = (is_closed or size(meanings[symbol]) <= SHORT) and is_within_reach(self, symbol, MOST_LEAVES)
                formula = self.unfolded(symbol) if is_short else None
                if formula is not None and size(formula) <= (2 * WRITTEN_OUT if is_closed else SHORT):
                    closed[symbol] = formula
        written = expr.xreplace(closed | self._known)
        if size(written) > MOST_LEAVES and len(written.free_symbols - self.linear) <= _FEW_SYMBOLS:
            written = min(written, Coefficient.of(written).expr(), key=size)
        expr = written if size(written) <= max(3 * MOST_LEAVES, size(expr)) else expr.xreplace(self._known)
        traces = {symbol for symbol in expr.free_symbols if isinstance(meanings.get(symbol), Trace | Average)}
        forms = [tidy(expr, traces | self.linear)]
        if traces & self._eliminated.keys():
            forms.append(tidy(expr.xreplace(self._eliminated), traces))
        return min(forms, key=size)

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

    def _eliminate(self, symbol: sp.Symbol, solution: sp.Expr) -> None:
        """If a solved unknown is a function of one trace, later formulas may be shorter with it for that trace."""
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
            # The pairing rule takes the terms of finite rank in a trace as forms.
            cut = expr if sp.expand(expr.arg.rows) in self.algebra.finite else with_cuts(expr, self.algebra.finite)
            return self._trace(expr.arg) if cut == expr else self.scalar(cut)
        if isinstance(expr, Dot):
            return self._trace(sp.MatMul(sp.Transpose(expr.left), expr.right))
        if isinstance(expr, LogDet) and is_positive(expr.arg):
            return self._log_modulus(expr.arg)
        if isinstance(expr, ScalarNode) or any(arg.is_Matrix for arg in expr.args):
            raise NotComputable(f"{expr} is not a trace, a bilinear form, or the logdet of a positive matrix")
        args = [self.scalar(arg) for arg in expr.args]
        return expr if args == list(expr.args) else self._shortest(expr.func(*args))

    def _log_modulus(self, matrix: sp.MatrixExpr) -> sp.Expr:
        """log |det|. That of a pencil, the sum over its inverses, is the stationary value of its Dyson equation."""
        algebra, pencil = self.algebra, self.linearisation.pencil(sp.Inverse(matrix))
        if not pencil.parts:
            return algebra.log_modulus(self.linearisation.fixed(matrix), pencil.sizes[0])
        core = self.core(*pencil.parts.values())
        if 0 not in core.large:
            raise NotComputable(f"the logdet of the small matrix {matrix} is not derived; write it with rs.dot")
        sizes = core.pencil.sizes
        total = sum(algebra.log_modulus(pivot, sizes[node]) for node, pivot in core.pivots.items())
        terms = []
        for (i, j), edge in core.self_energy.items():
            bulk = algebra.split(edge, sizes[i], sizes[j])[0]
            terms.append(self.tidy(algebra.trace(algebra.multiply(core.bulk.get((j, i), {}), bulk), sizes[j])))
        # The pairs Z Z' and Z' Z of a single matrix give the same product of two traces.
        total += min(terms, key=size) if len(terms) == len(core.pencil.noise) == 2 else sp.Add(*terms) / 2
        inner = [argument for node, argument in core.pencil.inverses.items() if node and node in core.large]
        return total - sum(map(self._log_modulus, inner))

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
        return self._shortest(self.tidy(value.xreplace(same)))

    def _shortest(self, value: sp.Expr) -> sp.Expr:
        """A long formula, cancelled if that shortens it, as it does for estimators as they are usually defined."""
        if not self.shortens or not is_within_reach(self, value) or self._length(value) <= WRITTEN_OUT:
            return value
        unfolded = self.unfolded(value)
        forms = [gathered(self, form) for form in dict.fromkeys([value, unfolded])]
        unknowns = self.needs([value]).intersection(self.equations)
        if len(unknowns) == 1 and (rights := self._rational({symbol: self.equations[symbol] for symbol in unknowns})):
            # Terms that cancel only at the fixed point do so once it stands in for a parameter.
            forms += [unfolded.xreplace(solved) for solved in parameters_of(*rights.popitem())]
        return min(value, *(cancelled(self.algebra, form) for form in forms), key=self._length)

    def _length(self, expr: sp.Expr) -> int:
        """The size of `expr`, of the arguments of its functions, and of the named formulas that it needs."""
        formulas = (self.algebra.meanings.get(symbol) for symbol in self.needs([expr]))
        arguments = (argument for call in expr.atoms(sp.Function) for argument in call.args)
        return sum(size(part) for part in (expr, *arguments, *formulas) if isinstance(part, sp.Expr))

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
                    self._eliminate(symbol, meanings[symbol])
                    return ()
        elif kept and (rights := self._rational({symbol: equations[symbol] for symbol in kept})):
            if solutions := closed_solution(rights):
                meanings |= solutions
                self.solved.update(solutions)
                return ()
            equations = {symbol: self._shortest(equations[symbol]) for symbol in kept}
        self.equations |= {symbol: equations[symbol] for symbol in kept}
        return tuple(kept)

    def _rational(self, equations: dict[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, sp.Expr] | None:
        """The right sides written out, if they are rational in their own unknowns and need no others."""
        if not all(is_within_reach(self, right) for right in equations.values()):
            return None
        rights = {symbol: self.unfolded(right) for symbol, right in equations.items()}
        others = sp.Tuple(*rights.values()).free_symbols - rights.keys()
        is_rational = all(right.is_rational_function(*rights) for right in rights.values())
        return rights if is_rational and all(map(self.is_closed, others)) else None
