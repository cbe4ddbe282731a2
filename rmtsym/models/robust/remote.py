"""A limit that is set by textures which a sample of a million would not hold prints with what samples do give."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, SupportsFloat, TypeVar

import sympy as sp

from ...core.errors import InputError, NotComputable
from ...core.parse import exact
from ...numeric.digits import Digits

SIZES = (10**3, 10**6)
REMARK = "The limit is set by values so rare that a sample of a million would not hold them."


Found = TypeVar("Found")


class AtSampleSizes:
    """A `RobustKernel` at each of the `SIZES`. `build` makes it from a number of samples, once it is needed."""

    def __init__(self, build: Callable[[int], Any]) -> None:
        self._build, self._model = build, cache(build)

    def each(self, compute: Callable[[Any], Found], sizes: Sequence[int] = SIZES) -> dict[int, Found]:
        """A size is left out if it has no prediction, as when the ratio leaves 1,000 points too few dimensions."""
        found = {}
        for size in sizes:
            with suppress(InputError, NotComputable):
                found[size] = compute(self._model(size))
        return found

    def differ(self, name: str, limit: Digits, *strength: object) -> bool:
        """Whether the limit's own formula gives another value on the quantiles of the largest sample."""
        found = self.each(
            lambda model: model.rough(name, float(exact(strength[0]))) if strength else getattr(model, name)(),
            SIZES[-1:],
        )
        return any(differ_visibly(name, limit, value) for value in found.values())

    def beside(self, name: str, limit: Digits, *strength: object) -> dict[int, Digits]:
        return self.each(lambda model: getattr(model, name)(*strength)) if self.differ(name, limit, *strength) else {}

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return AtSampleSizes, (self._build,)


def differ_visibly(name: str, limit: SupportsFloat, sampled: SupportsFloat) -> bool:
    """By enough for a reader to see: half a point in a share, and 1% in anything else."""
    return abs(float(limit) - float(sampled)) > (0.005 if name in ("alignment", "error") else 0.01 * float(sampled))


class RemoteLimit(Digits):
    """A limit, and a function that gives the values at `SIZES` if they are to be printed beside it.

    It is called only for printing. Where digits were asked for, `str` is `bare`, so that a program can read them.
    """

    __slots__ = ("_bare", "_beside")

    def __init__(self, value: Digits, beside: Callable[[], Mapping[int, Digits]], bare: bool) -> None:
        super().__init__(value.decimal)
        self._beside, self._bare = beside, bare

    @property
    def _plain(self) -> Digits:
        return Digits(self.decimal)

    def __repr__(self) -> str:
        sampled = ", ".join(f"{value} at n = {size:,}" for size, value in self._beside().items())
        return f"{self._plain} (the limit; {sampled})" if sampled else str(self._plain)

    def __str__(self) -> str:
        return str(self._plain) if self._bare else repr(self)

    def latex(self) -> str:
        return self._plain.latex()

    def _repr_latex_(self) -> str:
        sampled = r",\ ".join(rf"{value.latex()} \text{{ at }} n = {size:,}" for size, value in self._beside().items())
        return rf"${self.latex()} \quad (\text{{the limit; }} {sampled})$" if sampled else f"${self.latex()}$"

    @property
    def _mpf_(self) -> Any:
        return self._plain._mpf_

    def _sympy_(self) -> sp.Expr:
        return self._plain._sympy_()

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return RemoteLimit, (self._plain, self._beside, self._bare)
