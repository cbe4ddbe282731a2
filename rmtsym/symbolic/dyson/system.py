"""The scalar system behind a deterministic equivalent: each trace, form and log det as a formula in its symbols."""

import sympy as sp

from ...core.errors import NotComputable
from ...core.matrices import is_positive
from ...core.scalars import Dot, LogDet, ScalarNode, Tr
from .finite_rank import with_cuts
from .forms import InnerProducts, halves, large_trace
from .identities import Identities
from .paths import Paths, has_spikes
from .pencil import Linearisation
from .stages import Stages
from .tidy import MOST_LEAVES, lowest, size


class System(Stages):
    """`limits` holds the equivalent of each scalar that was asked for, and of its parts."""

    def __init__(self, finite: frozenset[sp.Expr]) -> None:
        super().__init__(finite)
        self.linearisation = Linearisation(self.algebra, self.scalar)
        self.limits: dict[sp.Expr, sp.Expr] = {}
        self._identities = Identities(self, self.plain)
        self._written_out = Identities(self, self._in_full)

    def scalar(self, expr: sp.Expr) -> sp.Expr:
        """The equivalent of a scalar. Traces and forms concentrate, so a function of them is taken of their limits."""
        if expr.is_Atom:
            return expr
        if expr not in self.limits:
            self.limits[expr] = self._translate(expr)
        return self.limits[expr]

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
        return expr if args == list(expr.args) else expr.func(*args)

    def _log_modulus(self, matrix: sp.MatrixExpr) -> sp.Expr:
        """log |det|. That of a pencil, the sum over its inverses, is the stationary value of its Dyson equation."""
        algebra, pencil = self.algebra, self.linearisation.pencil(sp.Inverse(matrix))
        if not pencil.parts:
            return algebra.log_modulus(self.linearisation.fixed(matrix), pencil.sizes[0])
        core = self.core(*pencil.parts.values())
        if 0 not in core.large:
            raise NotComputable(f"the logdet of the small matrix {matrix} is not derived; write it with rs.dot")
        sizes = core.pencil.sizes
        total = sum(algebra.log_modulus(pivot, core.pivot_sizes[node]) for node, pivot in core.pivots.items())
        terms = []
        for (i, j), edge in core.self_energy.items():
            bulk = algebra.split(edge, sizes[i], sizes[j])[0]
            terms.append(self.tidy(algebra.trace(algebra.multiply(core.bulk.get((j, i), {}), bulk), sizes[j])))
        # The pairs Z Z' and Z' Z of a single matrix give the same product of two traces.
        total += min(terms, key=size) if len(terms) == len(core.pencil.noise) == 2 else sp.Add(*terms) / 2
        inner = [argument for node, argument in core.pencil.inverses.items() if node and node in core.large]
        return total - sum(map(self._log_modulus, inner))

    def _in_full(self, expr: sp.Expr) -> sp.Expr:
        return self.unfolded(expr) if self.is_within_reach(expr, MOST_LEAVES) else expr

    def _gathered(self, value: sp.Expr) -> sp.Expr:
        """Traces that come from different unknowns may add up to one."""
        if self.is_within_reach(value, MOST_LEAVES // 2):
            written = lowest(self.unfolded(value))
            short = self._written_out.gathered(written)
            # Cancelling on paper also spares cancelling in floating point.
            is_rational = not any(symbol in self.algebra.meanings for symbol in short.free_symbols)
            is_rational &= self.linear.isdisjoint(self.needs([value]))
            value = short if short != written or is_rational else value
        return self.tidy(value)

    def _trace(self, matrix: sp.MatrixExpr) -> sp.Expr:
        if sp.expand(matrix.rows) in self.algebra.finite:
            scale, *sides = halves(matrix)
            pencils = [self.linearisation.pencil(side) for side in sides]
            return self._gathered(self.scalar(scale) * InnerProducts(self, self._identities, pencils).value)
        pencil = self.linearisation.pencil(matrix)
        if not has_spikes(self.algebra, pencil):
            return self._gathered(large_trace(self, self._identities, pencil))
        value, rights = Paths(self.algebra, pencil, {k: self.core(part) for k, part in pencil.parts.items()}).trace()
        return self.tidy(value.xreplace(self.solve_linear(rights)))
