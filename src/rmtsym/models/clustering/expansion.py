"""Whether the expansion of a kernel holds at the given p. A steep kernel can be far from its limit."""

from ...core.errors import NotComputable
from ...symbolic.kernel_matrices.blocks import h
from .theory import Method, Numbers

# How much f may vary, over what its quadratic does. Where it flattens, the eigenvalues fall in proportion.
_LEAST, _MOST = 0.92, 1.2
# The share of the bulk's variance from which the diagonal counts, and how much steeper it may be at the largest norms.
_UNEVEN, _STEEPER = 0.5, 1.4


def check_expansion(method: Method, numbers: Numbers, regime: int) -> None:
    first, advice = method.equivalent(1), f"regime={regime} gives the formulas all the same"
    deviation = float(numbers(method.variance(), first)) ** 0.5
    if not _LEAST < numbers.distortion(deviation) < _MOST:
        raise NotComputable(
            f"at this p the kernel's argument varies by {deviation:.2g}, over which the kernel is far from its "
            f"quadratic at tau; widen the kernel. {advice}"
        )
    diagonal = numbers.diagonal_variance(first)
    if diagonal <= _UNEVEN * sum(numbers(square, first) for square in first.mean_squares().values()):
        return
    is_kept = h in method.equivalent(regime).blocks.scalars
    if not is_kept or numbers.diagonal_variance(first, deviations=3) > _STEEPER**2 * diagonal:
        raise NotComputable(
            "at this p the diagonal of the matrix varies about as much as the rest of its bulk, or more, and the "
            f"expansion does not follow it; widen the kernel, or use equal norms. {advice}"
        )
