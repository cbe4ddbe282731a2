"""The linear maps of a profile's equations, which are applied to vectors and never written out."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ....core.arithmetic import Arithmetic
from ...fixed_point import krylov
from ..operands import Operand
from .profile import Profile


class Pin(NamedTuple):
    """For each row, the term ``move * (s - normal @ x)``, which is added to F(x)."""

    move: Any
    normal: Any
    s: Any

    def pull(self, x: Any) -> Any:
        return self.move * (self.s - (self.normal * x).sum(axis=1))[:, None]

    def slope(self, vectors: Any) -> Any:
        """Minus its derivative, applied to `vectors`."""
        move, normal = (x.astype(complex) if x.dtype == object != vectors.dtype else x for x in self[:2])
        return move[:, None] * (normal[:, None] * vectors).sum(axis=2, keepdims=True)

    def at(self, rows: Any) -> "Pin":
        return Pin(*(part[rows] for part in self))


class Transfer:
    """The map T on vectors in parts, x_u -> profile_u (sum over v of kernel_uv x_v)."""

    def __init__(self, profiles: Sequence[Profile], kernels: Mapping[tuple[int, int], Operand]) -> None:
        self._profiles, self._kernels = profiles, kernels

    def __call__(self, vectors: Any) -> Any:
        parts = split(self._profiles, vectors)
        return np.concatenate([self._part(u, parts, lambda _: True) for u in range(len(parts))], axis=-1)

    def solve(self, rights: Any, scales: Any, tolerance: Any, numbers: Arithmetic, pin: Pin | None = None) -> Any:
        """The solution of (1 - T) y = `rights`. The arguments are as in `krylov.solve`.

        Rows act on columns and columns on rows, so the eigenvalues of T come in opposite pairs. Solving for (1 - L) y,
        with L the parts below the diagonal, merges each pair and halves the steps.
        """
        exact, rough = (partial(each._preconditioned, pin) for each in (self, self._rough))
        found = krylov.solve(exact, rough, rights, scales, tolerance, numbers)
        return np.concatenate(self._forward(found[:, None]), axis=-1)[:, 0]

    def _forward(self, vectors: Any) -> list[Any]:
        """The parts of (1 - L)^-1 `vectors`."""
        parts = split(self._profiles, vectors)
        for u in range(1, len(parts)):
            parts[u] = parts[u] + self._part(u, parts, u.__gt__)
        return parts

    def _preconditioned(self, pin: Pin | None, vectors: Any) -> Any:
        parts = self._forward(vectors)
        image = vectors - np.concatenate([self._part(u, parts, u.__le__) for u in range(len(parts))], axis=-1)
        return image + pin.slope(np.concatenate(parts, axis=-1)) if pin else image

    def _part(self, u: int, parts: Sequence[Any], counts: Callable[[int], bool]) -> Any:
        """The part `u` of the image of those `parts` whose index `counts`."""
        images = []
        for v, profile in enumerate(self._profiles):
            if counts(v) and (kernel := self._kernels.get((u, v))):
                part = profile.spread(parts[v])
                images.append(kernel.array[..., None, :] * part if kernel.diagonal else part @ kernel.array.mT)
        return self._profiles[u].times(sum(images[1:], images[0])) if images else np.zeros_like(parts[u])

    @cached_property
    def _rough(self) -> "Transfer":
        """The same in doubles."""
        if not any(kernel.array.dtype == object for kernel in self._kernels.values()):
            return self
        kernels = {
            place: kernel._replace(array=kernel.array.astype(complex)) for place, kernel in self._kernels.items()
        }
        return Transfer(self._profiles, kernels)


def split(profiles: Sequence[Profile], vectors: Any) -> list[Any]:
    """The part of `vectors` that belongs to each profile."""
    ends = np.cumsum([0, *(profile.size for profile in profiles)]).tolist()
    return [vectors[..., start:end] for start, end in pairwise(ends)]


def spread(profiles: Sequence[Profile], vectors: Any) -> list[Any]:
    """Those parts, with an entry for each row."""
    return [profile.spread(part) for profile, part in zip(profiles, split(profiles, vectors), strict=True)]
