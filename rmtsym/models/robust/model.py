"""The arguments of a robust kernel, checked, with the evaluator and the sample sizes that they lead to."""

from functools import cached_property, partial
from typing import Any, Self, cast

from ...core.errors import InputError
from ...core.fields import Field, as_field
from ...core.latex import latex
from ...core.law_input import as_law
from ...core.laws import Atoms, Law
from ...core.parse import positive, shorten
from ...core.results import Result
from ...core.text import to_latex
from ...core.weights import as_shrinkage, read_weight
from ...numeric.digits import Digits, check_digits
from . import remote
from .direct import DirectWeighting
from .equivalent import point_law
from .evaluation import SpikeEvaluator
from .maronna import MaronnaWeighting
from .sample import as_atoms, sample_size, typical
from .scatter import ScatterMatrix
from .signals import Direction
from .weighting import Weighting

SAMPLE_DIGITS = 4


class RobustModel(Result):
    """The arguments are those of `RobustKernel`, which adds the quantities."""

    def __init__(
        self,
        weight: object,
        texture: object,
        ratio: object,
        scatter: object = None,
        direction: object = None,
        samples: object = None,
        field: Field = "real",
        shrinkage: object = 0,
    ) -> None:
        self.ratio, self.field, self.shrinkage = positive(ratio, "ratio"), as_field(field), as_shrinkage(shrinkage)
        self.weight, self.texture = read_weight(weight), as_law(texture, "texture")
        if self.ratio >= 1 and self.weight.variable == "t" and not self.shrinkage:
            raise InputError(
                f"the ratio c = p/n is {shorten(self.ratio)}: give a shrinkage, or a ratio strictly between 0 and 1"
            )
        self.samples = None if samples is None else sample_size(samples, self.ratio)
        if scatter is None and direction is not None:
            raise InputError("a direction needs a scatter: when C is the identity, all directions are alike")
        is_read = scatter is None or isinstance(scatter, ScatterMatrix)
        self.scatter = cast(ScatterMatrix | None, scatter) if is_read else ScatterMatrix(scatter, field)
        self._direction = None if self.scatter is None else Direction(self.scatter, direction, field)
        self._law = point_law().law(self.texture)
        self._weighting = self._in_the_limit = self._weighted(self._law, self.scatter)
        if self.samples:
            finite = self._direction_seeing(0.0)
            quantiles = as_atoms(*typical(self._law, self.samples), self._law)
            self._weighting = self._weighted(quantiles, finite.scatter if finite else None)
        self._arguments = self.weight, self.texture, self.ratio, scatter, direction
        self._sizes = remote.AtSampleSizes(self._at_size)

    def _weighted(self, law: Law, scatter: ScatterMatrix | None) -> Weighting:
        if self.weight.variable == "t":
            return MaronnaWeighting(self.weight, law, self.ratio, self.shrinkage, scatter)
        return DirectWeighting(point_law().direct(self.weight), law, self.ratio, self.shrinkage)

    @cached_property
    def evaluator(self) -> SpikeEvaluator:
        return self._evaluator_seeing(0.0)

    def _direction_seeing(self, eigenvalue: float) -> Direction | None:
        if self._direction and self.samples:
            return self._direction.in_dimension(round(self.samples * float(self.ratio)), eigenvalue)
        return self._direction

    def _evaluator_seeing(self, eigenvalue: float) -> SpikeEvaluator:
        direction = self._direction_seeing(eigenvalue)
        return SpikeEvaluator(self._weighting, direction.scatter if direction else None, direction, self.field)

    def _at_size(self, samples: int) -> Self:
        geometry = self.scatter, self._arguments[-1]
        return type(self)(self.weight, self.texture, self.ratio, *geometry, samples, self.field, self.shrinkage)

    @cached_property
    def _may_be_remote(self) -> bool:
        """Whether this is a limit, and a law in it has values that the largest sample would not hold."""
        laws = [self.texture, *([self.scatter.law] if self.scatter and self.scatter.law is not None else [])]
        held = (isinstance(law, Atoms) and law.probabilities.min() * remote.SIZES[-1] >= 1 for law in laws)
        return not self.samples and not all(held)

    def _result(self, found: Digits, name: str, digits: int | None, *strength: object) -> Digits:
        if not self._may_be_remote:
            return found
        return remote.RemoteLimit(found, partial(self._sizes.beside, name, found, *strength), bare=digits is not None)

    def _digits(self, digits: int | None) -> int:
        asked = self.evaluator.default_digits if digits is None else check_digits(digits)
        return min(asked, SAMPLE_DIGITS) if self.samples else asked

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (*self._arguments, self.samples, self.field, self.shrinkage)

    def __repr__(self) -> str:
        parts = {name: getattr(self, name) for name in ("weight", "texture", "ratio", "scatter")}
        listed = ", ".join(f"{name}={str(value)!r}" for name, value in parts.items() if value is not None)
        listed += f", shrinkage='{self.shrinkage}'" if self.shrinkage else ""
        listed += f", samples={self.samples}" if self.samples else ""
        return f"RobustKernel({listed})" if self.field == "real" else f"RobustKernel({listed}, field={self.field!r})"

    def latex(self) -> str:
        name = "u(t)" if self.weight.variable == "t" else r"v(\tau)"
        parts = [f"{name} = {self.weight.latex()}", rf"\tau \sim {self.texture.latex()}", f"c = {latex(self.ratio)}"]
        if self.shrinkage:
            parts.append(rf"\varrho = {latex(self.shrinkage)}")
        if self.scatter:
            parts.append(rf"C: \text{{{to_latex(str(self.scatter))}}}")
        if self.field == "complex":
            parts.append(r"\text{complex data}")
        return r", \quad ".join([*parts, f"n = {self.samples}"] if self.samples else parts)
