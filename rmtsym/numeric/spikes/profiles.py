"""The spikes of a matrix with a variance profile: their equation, and each quantity beside it."""

from collections.abc import Callable, Sequence
from typing import Any

import sympy as sp

from ...core.checks import is_random, nodes
from ...core.errors import NotComputable
from ...core.fields import conjugate
from ...core.matrices import as_expression
from ...core.scalars import Dot, ScalarNode
from ...core.steps import Step, equation
from ...core.text import Prose
from ...symbolic.dyson.structure import Structure
from ...symbolic.dyson.thin import bulk
from ...symbolic.profiles.display import ProfileLimit, Writer
from ...symbolic.profiles.perturbation import ProfilePerturbation
from ...symbolic.rewrite.entrywise import Rewriting
from ..digits import Effort
from ..dyson.provisos import check_rewriting
from ..dyson.results import settled
from .profile_outliers import ProfileOutliers
from .quantities import EDGE, Spike, SpikeQuantity, Spikes, Values, as_direction, chosen, matching, side_of

# The spectral radius of the Jacobian of the fixed point, which is 1 at an edge.
_FOLD = equation(sp.Function("rho")(sp.Symbol("J")), sp.S.One)


class ProfileQuantity(ProfileLimit, SpikeQuantity):
    """`lines` states it, from the determinant of `spikes` and the limits of the `forms`."""

    def __init__(
        self,
        spikes: "ProfileSpikes",
        name: sp.Expr,
        lines: Callable[..., list[sp.Equality]],
        number: Callable[[Values, int | None], Any],
        vectors: Sequence[sp.Expr] = (),
        forms: Sequence[sp.Expr] = (),
    ) -> None:
        ProfileLimit.__init__(self, [*spikes.sources, *vectors], spikes.rewriting)
        self.name, self._closed_form, self._implicit, self._number = name, None, lines, number
        self._spikes, self._forms, self.finite = spikes, forms, spikes.finite

    def _written(self, writer: Writer) -> list[sp.Expr]:
        return [*self._spikes._written(writer), *map(writer.scalar, self._forms)]


class ProfileSpikes(ProfileLimit, Spikes):
    """Those of the one source of `rewriting`."""

    def __init__(self, rewriting: Rewriting) -> None:
        ProfileLimit.__init__(self, rewriting.sources, rewriting)
        (self.matrix,), self._own = rewriting.sources, ProfilePerturbation(rewriting)
        self.z, self.finite = self._own.z, self._own.finite

    def __reduce__(self) -> tuple[Any, ...]:
        return ProfileSpikes, (self.rewriting,)

    def _written(self, writer: Writer) -> list[sp.Expr]:
        return [writer.capacitance(self._own.shifted)]

    def system_steps(self) -> list[Step]:
        regime, *system = super().system_steps()
        lines = [equation(node, factors.matrix) for node, factors in self._own.factoring.parts.items()]
        text = Prose("The chances have a low rank, but for their diagonal. The factors are found from the values:")
        return self.rewriting.with_steps([regime, *([Step("assumed", text, lines)] if lines else []), *system])

    def edge(self) -> SpikeQuantity:
        def number(values: Values, digits: int | None) -> Any:
            outliers = ProfileOutliers(self._own, values)
            return _number(lambda effort: outliers.edge(1, effort), digits)

        quantity = ProfileQuantity(self, EDGE, lambda name, _: [equation(name, self.z), _FOLD], number)
        return self._at_fold(quantity).made_by(self, "edge")

    def location(self, index: int = 0) -> SpikeQuantity:
        side = side_of(index)

        def number(values: Values, digits: int | None) -> Any:
            root = chosen(outliers := ProfileOutliers(self._own, values), index)
            return _number(lambda each: outliers.location(root, each) if root else outliers.edge(side, each), digits)

        def lines(name: sp.Expr, determinant: sp.Expr) -> list[sp.Equality]:
            return self._cases(name, index, self.z, None, determinant)

        name = sp.Symbol({0: "lambda_max", -1: "lambda_min"}.get(index, "lambda_k"))
        return ProfileQuantity(self, name, lines, number).made_by(self, "location", index)

    def threshold(self, strength: object) -> SpikeQuantity:
        scaled, level = self._with_symbol(strength := as_expression(strength))

        def number(values: Values, digits: int | None) -> Any:
            others = {name: value for name, value in values.items() if name not in (level, level.name)}
            return _number(ProfileOutliers(scaled._own, others, strength=level).threshold, digits)

        def lines(name: sp.Expr, determinant: sp.Expr) -> list[sp.Equality]:
            return [equation(name, level), equation(determinant, sp.S.Zero), equation(self.z, EDGE), _FOLD]

        quantity = ProfileQuantity(scaled, sp.Symbol(f"{level.name}^*"), lines, number)
        return self._at_fold(quantity).made_by(self, "threshold", strength)

    def _at_fold(self, quantity: SpikeQuantity) -> SpikeQuantity:
        quantity.proviso = ". J is the Jacobian of the fixed point, and rho its spectral radius"
        return quantity

    def _evaluate(self, values: Values, digits: int | None) -> list[Spike]:
        check_rewriting(self.rewriting, values)
        found = (outliers := ProfileOutliers(self._own, values)).everywhere()
        places = settled(lambda effort: [outliers.location(root, effort) for root in found], digits, None)
        return [Spike(place, root.multiplicity) for place, root in zip(places, found, strict=True)]

    def _overlap(self, vector: object, index: int, name: str, other: sp.MatrixExpr | None = None) -> SpikeQuantity:
        spikes = self if other is None else self._like(other)
        direction, own = as_direction(vector, spikes.matrix, self.matrix), spikes._own
        if is_random(direction) or not any(map(Structure().is_hermitian, (spikes.matrix, own.matrix))):
            raise NotComputable(
                "with a variance profile, an overlap is that of a fixed vector with an eigenvector of a Hermitian "
                "matrix. For singular vectors, pass Y * Y.adjoint(); rs.draw simulates anything"
            )

        def number(values: Values, digits: int | None) -> Any:
            outliers = ProfileOutliers(own, values, [direction])
            if other is None or index >= 0:
                root = chosen(outliers, index)
            else:
                root = matching(outliers, chosen(ProfileOutliers(self._own, values), index))
            lost = (digits or 0) // 6
            return _number(lambda effort: outliers.overlap(direction, root, effort) if root else 0, digits, lost)

        def lines(name: sp.Expr, determinant: sp.Expr, form: sp.Expr) -> list[sp.Equality]:
            residue = -sp.Function("Res")(form / Dot(conjugate(direction), direction), self.z)
            return self._cases(name, index, residue, sp.S.Zero, determinant)

        side_of(index)
        symbol, form = sp.Symbol(f"zeta_{name}" if name else "zeta"), own.form(direction, own.shifted)
        quantity = ProfileQuantity(spikes, symbol, lines, number, [direction], [form])
        return quantity.made_by(self, f"{name}_overlap" if name else "overlap", direction, index)

    def _like(self, matrix: sp.MatrixExpr) -> "ProfileSpikes":
        return ProfileSpikes(Rewriting([matrix], self.rewriting.sizes.scale.finite))

    def _scales_spikes(self, strength: sp.Symbol) -> bool:
        matrix, pencil = self._own.matrix, self._own.pencil
        ports = [port.factor for unknown in pencil.unknowns for port in unknown[:2]]
        fixed = [part for unknown in pencil.unknowns for part in unknown[2:] if part is not None]
        fixed += [*ports, *self._own.factoring.parts, *(node for node in nodes(matrix) if isinstance(node, ScalarNode))]
        return matrix.has(strength) and not sp.Tuple(bulk(matrix, self.finite), *fixed).has(strength)


def _number(compute: Callable[[Effort], Any], digits: int | None, lost: int = 0) -> Any:
    return settled(lambda effort: [compute(effort)], digits, None, lost)[0]
