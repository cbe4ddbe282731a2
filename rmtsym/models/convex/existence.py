"""Whether a minimiser exists, and whether the means that describe it are finite."""

from collections.abc import Callable

from ...core.errors import NotComputable
from ...core.laws import Law
from ...numeric.convex.graph import Graph
from .noise import tail_index


class Diverges(NotComputable):
    """A mean is infinite."""


def orders(graph: Graph, noise: Law | None, texture: Law, of_loss: bool = False) -> tuple[float, float]:
    """The moments of the noise and of the texture that the fixed point needs, or the training loss. They must exist.

    A point's own term holds its fitted value back, so g grows at most like h. A loss that grows like |t|^d with d > 2
    thus grows like |h|^(d/(d - 1)). A large texture holds the point at the loss's least value, if it has one.
    """
    falls, rises = graph.far_slopes
    of_texture, of_noise = float(falls > 0 or rises < 0), 0.0
    if noise is not None:
        powers = [power for power, end in zip(graph.growth, noise.support, strict=True) if end.is_infinite]
        needs = (
            [min(d, 1 + 1 / (d - 1)) if d > 2 else d for d in powers]
            if of_loss
            else [2 * min(d - 1, 1) for d in powers]
        )
        of_noise = max([0.0, *needs])
    for name, law, order in ("noise", noise, of_noise), ("texture", texture, of_texture):
        if law is not None and order >= tail_index(law):
            what = "training loss" if of_loss else "mean square of the loss's slope, and with it the error,"
            remedy = "" if of_loss else "; a loss with a bounded slope and a least value, as huber(t, 1), needs none"
            raise Diverges(
                f"the {what} is infinite: it needs the moment of order {order:g} of the {name} {law}{remedy}"
            )
    return of_noise, of_texture


def check_intercept(graph: Graph, positive_share: float | None) -> None:
    """The objective must rise as b goes far either way. `positive_share` is that of the label 1, if any."""
    falls, rises = graph.far_slopes
    shares = [(1, 0), (0, 1)] if positive_share is None else [(x, 1 - x) for x in (positive_share, 1 - positive_share)]
    if not all((rises * up if up else 0) > (falls * down if down else 0) for up, down in shares):
        raise NotComputable(
            f"there is no single best intercept: far from 0 the loss has the slopes {falls:.4g} and {rises:.4g}, so "
            "the objective never rises as b goes one way. Take intercept=False, or a loss that rises on that side"
        )


def unpenalised_flaw(graph: Graph, ratio: float, threshold: Callable[[], float] | None) -> str | None:
    """Why there is no single minimiser without a penalty. Labels can be separated above the ratio `threshold`."""
    falls, rises = graph.far_slopes
    is_coercive = falls < 0 < rises
    if not is_coercive and (threshold is None or falls > 0 or rises < 0):
        return f"without a ridge the loss must have a least value, but its slope goes from {falls:.4g} to {rises:.4g}"
    if not is_coercive and threshold is not None and ratio >= (limit := min(threshold(), 1)):
        return (
            f"the data are separable, since p/n = {ratio:.10g} is not below {limit:.10g}, so that without a penalty "
            "there is no single minimiser"
        )
    return "with p >= n and no penalty, many w fit every point, so there is no single minimiser" if ratio >= 1 else None
