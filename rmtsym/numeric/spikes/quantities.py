"""The eigenvalues that a perturbation of finite rank pulls out of the bulk, and their eigenvectors."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from numbers import Integral
from operator import methodcaller
from typing import Any, NamedTuple, Self

import sympy as sp

from ...core.checks import check, nodes
from ...core.errors import InputError, NotComputable
from ...core.floats import without_floats
from ...core.matrices import as_expression, as_matrix, same_size
from ...core.scalars import Dot, Tr
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...core.types import Expression
from ...symbolic.dyson import closed
from ...symbolic.dyson.inequalities import roots, simplified
from ...symbolic.dyson.limit import Limit
from ...symbolic.dyson.perturbation import Perturbation, dual
from ...symbolic.dyson.sizes import ranks
from ...symbolic.rewrite.entrywise import Rewriting
from ..combination import Operand
from ..dyson.provisos import check_rewriting
from ..dyson.results import over_grid, settled
from .outliers import Outlier, Outliers
from .overlaps import Overlap

EDGE = sp.Symbol("z_+", real=True)
Values = Mapping[Any, Any]
_SUBJECTS = {
    "z_+": "The upper edge, where two roots of the Dyson equation meet",
    "lambda_max": "The largest eigenvalue",
    "lambda_min": "The smallest eigenvalue",
    "lambda_k": "An extreme eigenvalue",
    "zeta": "The squared overlap of the eigenvector, a residue at the spike",
    "zeta_left": "The squared overlap of the left vector, a residue at the spike",
    "zeta_right": "The squared overlap of the right vector, a residue at the spike. For Y Y' it comes from Y'Y",
}


class Spike(NamedTuple):
    location: Any
    multiplicity: int


class SpikeQuantity(Operand, Limit):
    """A quantity of a spike. `formula` is a closed form if `is_closed`; else it holds at a root of the equations."""

    proviso = ""
    rewriting: Rewriting

    def __init__(
        self,
        spikes: "Spikes",
        name: sp.Expr,
        closed_form: sp.Expr | None,
        implicit: tuple[Sequence[sp.Expr], Callable[..., list[sp.Equality]]],
        number: Callable[[Values, int | None], Any],
        vectors: Sequence[sp.Expr] = (),
    ) -> None:
        results, self._implicit = implicit
        super().__init__(spikes.system, [*spikes.sources, *vectors], results)
        self.name, self._closed_form, self._number, self.rewriting = name, closed_form, number, spikes.rewriting

    def made_by(self, spikes: "Spikes", method: str, *arguments: Any) -> "SpikeQuantity":
        """Note the call that gives this quantity. A pickle holds that call."""
        self.origin = spikes, method, arguments
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        spikes, method, arguments = self.origin
        return methodcaller(method, *arguments), (spikes,)

    @property
    def is_closed(self) -> bool:
        return self._closed_form is not None

    @property
    def formula(self) -> Expression:
        return self.headlines()[0][2]

    @property
    def equations(self) -> list[sp.Equality]:
        return [] if self.is_closed else super().equations

    @property
    def definitions(self) -> list[sp.Equality]:
        return [] if self.is_closed else super().definitions

    @property
    def steps(self) -> Steps:
        lines = [equation(left, right) for left, _, right in self.headlines()]
        subject = _SUBJECTS.get(self.name.name, "The threshold, at which the spike equation holds at the edge")
        text = f"{subject}, in closed form:" if self.is_closed else f"{subject}{self.proviso}:"
        return Steps([Step("derived", text, [*lines, *self.equations, *self.definitions])])

    def subs(self, replacements: Values) -> Expression:
        """The formula with symbols or norms replaced, as by ``{rs.dot(v, v): 1, p: c * n}``, and simplified again."""
        return simplified(self.formula.subs(replacements))

    def _label(self) -> sp.Expr:
        return self.name

    def headlines(self) -> list[tuple[sp.Basic, str, sp.Basic]]:
        if self.is_closed:
            return [(self.name, "=", self._closed_form)]
        return [(line.lhs, "=", line.rhs) for line in self._implicit(self.name, *self.display.values)]

    def _evaluate(self, values: Values, digits: int | None) -> Any:
        check_rewriting(self.rewriting, values)
        return over_grid(self, values, lambda point: self._number(point, digits))


class Spikes(Limit):
    """The spikes of `matrix`. An `index` counts eigenvalues from the largest, 0, or from the smallest, -1."""

    def __init__(self, matrix: sp.MatrixExpr, rewriting: Rewriting | None = None) -> None:
        self.rewriting = rewriting or Rewriting([matrix], ranks(matrix))
        self.matrix, self.perturbation = matrix, Perturbation(*self.rewriting.plain)
        self.z = self.perturbation.z
        super().__init__(self.perturbation.system, [matrix], [self.perturbation.determinant])

    def __reduce__(self) -> tuple[Any, ...]:
        return Spikes, (self.matrix,)

    @property
    def equation(self) -> Expression:
        """Its real roots z outside the bulk are the spikes."""
        return equation(self.display.values[0], sp.S.Zero)

    @property
    def steps(self) -> Steps:
        text = Prose("By the determinant lemma, the eigenvalues outside the bulk are the roots $z$ of")
        return Steps(self.steps_with(Step("derived", text, [self.equation])))

    def system_steps(self) -> list[Step]:
        return self.rewriting.with_steps(super().system_steps())

    def headlines(self) -> list[tuple[sp.Basic, str, sp.Basic]]:
        return [(self.equation.lhs, "=", sp.S.Zero)]

    def edge(self) -> SpikeQuantity:
        """The upper end of the bulk."""

        def implicit(name: sp.Expr, fold: sp.Expr) -> list[sp.Equality]:
            return [equation(name, self.z), equation(fold, sp.S.Zero)]

        def number(values: Values, digits: int | None) -> Any:
            outliers = Outliers(self, self.perturbation, values)
            return settled(lambda effort: [outliers.edge(1, effort)], digits, outliers.rough)[0]

        form = self._closed.edge if self._closed else None
        return SpikeQuantity(self, EDGE, form, ([self.perturbation.fold], implicit), number).made_by(self, "edge")

    def location(self, index: int = 0) -> SpikeQuantity:
        """The limit of an extreme eigenvalue: a spike, or else the edge."""
        side = side_of(index)

        def number(values: Values, digits: int | None) -> Any:
            outliers = Outliers(self, self.perturbation, values)
            root = chosen(outliers, index)
            compute = partial(outliers.location, root) if root else partial(outliers.edge, side)
            return settled(lambda effort: [compute(effort)], digits, outliers.rough)[0]

        name = sp.Symbol({0: "lambda_max", -1: "lambda_min"}.get(index, "lambda_k"))
        return self._piecewise(name, index, self.z, None, number).made_by(self, "location", index)

    def overlap(self, vector: object, index: int = 0) -> SpikeQuantity:
        """The squared cosine between `vector` and the eigenvector, or the eigenspace if the spike is repeated."""
        return self._overlap(vector, index, "")

    def left_overlap(self, vector: object, index: int = 0) -> SpikeQuantity:
        """The same for the left eigenvector. For a matrix written as Y Y', that is the left singular vector of Y."""
        return self._overlap(vector, index, "left")

    def right_overlap(self, vector: object, index: int = 0) -> SpikeQuantity:
        """The same for the right singular vector of Y, if the matrix is Y Y', or X D X' with Y = X D^(1/2)."""
        return self._overlap(vector, index, "right", dual(self.matrix))

    def threshold(self, strength: object) -> SpikeQuantity:
        """The least positive `strength` at which a spike leaves the upper edge: a symbol, or ``rs.dot(v, v)``."""
        strength = as_expression(strength)
        scaled, level = self._with_symbol(strength)
        determinant = scaled.system.unfolded(scaled.perturbation.determinant, [level])
        levels = roots(determinant, level, degree=1) if scaled.perturbation.is_scalar else None
        explicit = [scaled.system.tidy(levels[0])] if levels and len(levels) == 1 else []

        def implicit(name: sp.Expr, first: sp.Expr, fold: sp.Expr) -> list[sp.Equality]:
            head = [equation(name, first)] if explicit else [equation(name, level), equation(first, sp.S.Zero)]
            return [*head, equation(self.z, EDGE), equation(fold, sp.S.Zero)]

        def number(values: Values, digits: int | None) -> Any:
            others = {name: value for name, value in values.items() if name not in (level, level.name)}
            outliers = Outliers(scaled, scaled.perturbation, others, strength=[level])
            return settled(lambda effort: [outliers.threshold(effort)], digits, outliers.rough)[0]

        form = closed.threshold(self._condition, strength) if self._closed else None
        results = [*(explicit or scaled.results), scaled.perturbation.fold]
        quantity = SpikeQuantity(scaled, sp.Symbol(f"{level.name}^*"), form, (results, implicit), number)
        return quantity.made_by(self, "threshold", strength)

    def _evaluate(self, values: Values, digits: int | None) -> list[Spike]:
        """Every spike, largest first: above the bulk, in its gaps and below it."""
        check_rewriting(self.rewriting, values)
        outliers = Outliers(self, self.perturbation, values)
        found = outliers.everywhere()
        places = settled(lambda effort: [outliers.location(root, effort) for root in found], digits, outliers.rough)
        return [Spike(place, root.multiplicity) for place, root in zip(places, found, strict=True)]

    @cached_property
    def _closed(self) -> closed.ClosedForms | None:
        return closed.ClosedForms.find(self.perturbation)

    @cached_property
    def _condition(self) -> sp.Basic:
        assert self._closed
        return self._closed.condition(self._closed.edge or EDGE)

    def _overlap(self, vector: object, index: int, name: str, other: sp.MatrixExpr | None = None) -> SpikeQuantity:
        """With `other`, a matrix with the same spikes, the eigenvectors are those of that one."""
        spikes = self if other is None else Spikes(other)
        direction, left = as_direction(vector, spikes.matrix, self.matrix), name == "left"
        self.rewriting.check_beside(direction)
        # The adjoint brings in unknowns that are singular at the edge, so they go into a system of their own.
        forms = spikes if spikes.perturbation.is_hermitian else Spikes(spikes.matrix, spikes.rewriting)

        def number(values: Values, digits: int | None) -> Any:
            outliers = Outliers(Limit(spikes.system, [spikes.matrix, direction], []), spikes.perturbation, values)
            if other is None or index >= 0:
                root = chosen(outliers, index)
            else:
                # Only one of the two has an atom at 0, which lies below a spike that is the other's least eigenvalue.
                root = matching(outliers, chosen(Outliers(self, self.perturbation, values), index))
            overlap, lost = Overlap(outliers, forms.perturbation, direction, left, values), (digits or 0) // 6
            return settled(lambda effort: [overlap.value(root, effort) if root else 0], digits, outliers.rough, lost)[0]

        symbol, formula = sp.Symbol(f"zeta_{name}" if name else "zeta"), forms.perturbation.overlap(direction, left)
        is_limit = forms.perturbation.is_hermitian or forms._has_pole(
            forms.perturbation.gram(direction, direction, left)
        )
        quantity = forms._piecewise(symbol, index, formula, sp.S.Zero, number, [direction], is_limit)
        if not forms.perturbation.is_hermitian:
            quantity.proviso = ". The formula is that of a simple spike, at which its denominator has a pole"
        return quantity.made_by(self, f"{name}_overlap" if name else "overlap", direction, index)

    def _has_pole(self, form: sp.Expr) -> bool:
        """Whether the closed form of the spike shows `form` to be infinite there."""
        return bool(self._closed and form != 0 and self._closed.at_spike(1 / form) == 0)

    def _piecewise(
        self,
        name: sp.Expr,
        index: int,
        above: sp.Expr,
        otherwise: sp.Expr | None,
        number: Callable[[Values, int | None], Any],
        vectors: Sequence[sp.Expr] = (),
        may_close: bool = True,
    ) -> SpikeQuantity:
        """`above` where the spike exists; `otherwise`, by default the edge, where it does not."""
        side_of(index)

        def implicit(name: sp.Expr, value: sp.Expr, determinant: sp.Expr) -> list[sp.Equality]:
            return self._cases(name, index, value, otherwise, determinant)

        form = None
        if index == 0 and may_close and self._closed and (value := self._closed.at_spike(above)) is not None:
            below = (self._closed.edge or EDGE) if otherwise is None else otherwise
            form = sp.Piecewise((value, self._condition), (below, True))
        return SpikeQuantity(self, name, form, ([above, *self.results], implicit), number, vectors)

    def _cases(
        self, name: sp.Expr, index: int, value: sp.Expr, otherwise: sp.Expr | None, determinant: sp.Expr
    ) -> list[sp.Equality]:
        edge = EDGE if index >= 0 else sp.Symbol("z_-", real=True)
        outside = self.z > edge if index >= 0 else self.z < edge
        cases = sp.Piecewise((value, outside), (edge if otherwise is None else otherwise, True), evaluate=False)
        return [equation(name, cases), equation(determinant, sp.S.Zero)]

    def _like(self, matrix: sp.MatrixExpr) -> Self:
        return type(self)(matrix)

    def _scales_spikes(self, strength: sp.Symbol) -> bool:
        """Whether `strength` moves the spikes, and not the bulk."""
        bulk = self.system.needs(self.perturbation.equations.values())
        return strength in self.system.needs(self.results) and strength not in bulk

    def _with_symbol(self, strength: sp.Expr) -> tuple[Self, sp.Symbol]:
        """These spikes, with the strength as a symbol of the matrix."""
        if isinstance(strength, Dot) and strength.is_square_norm and strength.right in nodes(self.matrix):
            level, vector = sp.Symbol(f"ell_{strength.right}", positive=True), strength.right
            sides = [vector, strength.left, *(node for node in self.matrix.atoms(sp.Adjoint) if node.arg == vector)]
            scaled = {side: sp.MatMul(sp.sqrt(level / strength), side) for side in sides}
            other = self._like(self.matrix.xreplace(scaled).doit())
            if not self.rewriting.is_needed or (other.rewriting.scales_alone(level) and other._scales_spikes(level)):
                return other, level
        if not (strength.is_Symbol and self.rewriting.scales_alone(strength) and self._scales_spikes(strength)):
            raise InputError(
                f"a strength is a symbol that scales only the part of finite rank, or rs.dot(v, v) for a vector v of "
                f"that part; {strength} is neither in {self.matrix}"
            )
        return self, strength


def as_direction(vector: object, matrix: sp.MatrixExpr, source: sp.MatrixExpr) -> sp.MatrixExpr:
    """A vector to compare with the eigenvectors of `matrix`, which has the spikes of `source`."""
    direction = without_floats(check(as_matrix(vector, "the argument of an overlap")))
    if not same_size(direction.rows, matrix.rows) or direction.cols != 1:
        raise InputError(
            f"this overlap needs a column of length {matrix.rows}; {direction} has shape {direction.shape}"
        )
    check(sp.Function("together")(Dot(direction, direction), Tr(source)))
    return direction


def side_of(index: int) -> int:
    if isinstance(index, bool) or not isinstance(index, Integral):
        raise InputError(
            f"index must be an integer, 0 for the largest eigenvalue and -1 for the smallest; got {index!r}"
        )
    return 1 if index >= 0 else -1


def chosen(outliers: Outliers, index: int) -> Outlier | None:
    found = [root for root in outliers.beyond(side_of(index)) for _ in range(root.multiplicity)]
    place = index if index >= 0 else -index - 1
    root = found[place] if place < len(found) else None
    outliers.check_real(root, side_of(index))
    return root


def matching(outliers: Outliers, root: Outlier | None) -> Outlier | None:
    """The same spike among those of another matrix."""
    if root is None:
        return None
    for other in outliers.everywhere():
        if abs(other.place - root.place) <= 1e-9 * outliers.end(-1).scale:
            return other
    raise NotComputable("this singular value is 0, so its right singular vector is not determined")
