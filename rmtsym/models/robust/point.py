"""The law of one point, read from the definition of the data, and the user's inputs in its terms."""

from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from ...core.errors import NotComputable
from ...core.laws import Atoms, Continuous, Law
from ...core.variables import DiagonalFunction, GaussianMatrix, RandomDiagonal
from ...core.weights import Weight, t
from .symbols import in_eigenbasis, sigma, v


@dataclass(frozen=True)
class PointLaw:
    """A point whose texture is drawn as t has `mean` times the mean of its class, and the covariance tau C, with
    tau = `scale` * t**`power`. Every formula of the model is in that tau."""

    mean: sp.Expr
    scale: sp.Expr
    power: sp.Expr

    @classmethod
    def of(cls, data: sp.MatrixExpr, means: sp.MatrixExpr, weight: sp.FunctionClass) -> "PointLaw":
        """From the weighted `data`. In the eigenbasis of C, each of its entries is the same formula in scalars."""
        centre, normal = sp.Dummy(), sp.Dummy()
        entries = {part: part.function(t) for part in data.atoms(DiagonalFunction)} | {means: centre}
        entries |= dict.fromkeys(data.atoms(GaussianMatrix), normal) | dict.fromkeys(data.atoms(RandomDiagonal), t)
        point = sp.expand(in_eigenbasis(data, entries) / sp.sqrt(weight(t)))
        mean = point.diff(centre)
        scale, power = (point.diff(normal) ** 2 / sigma).as_coeff_exponent(t)
        if not all(part.is_number and part > 0 for part in (mean**2, scale, power)):
            shown = point.xreplace({centre: sp.Symbol("mu"), normal: sp.Symbol("w"), weight(t): v})
            raise NotComputable(
                f"the definition gives an unweighted point the entries {shown}, but the model needs a constant times "
                "the mean, plus noise whose covariance is C times a positive power of the texture"
            )
        return cls(mean, scale, power)

    def drawn(self, tau: sp.Expr) -> sp.Expr:
        """The t that gives this tau."""
        return (tau / self.scale) ** (1 / self.power)

    def textures(self, drawn: Any) -> Any:
        return float(self.scale) * drawn ** float(self.power)

    def law(self, drawn: Law) -> Law:
        """The law of tau."""
        if self.drawn(t) == t:
            return drawn
        if isinstance(drawn, Continuous):
            return replace(drawn, scale=self.scale * drawn.scale**self.power, power=drawn.power * self.power)
        assert isinstance(drawn, Atoms)
        values = [self.scale * value**self.power for value in drawn.exact_values]
        return Atoms(values, drawn.exact_probabilities, drawn.text)

    def direct(self, weight: Weight) -> Weight:
        """A weight that is given as a function of the drawn texture, as a function of tau."""
        return weight if self.drawn(t) == t else replace(weight, template=weight.template.subs(t, self.drawn(t)))
