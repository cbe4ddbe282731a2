"""rs.spikes: which engine takes a matrix."""

from ...core.checks import check
from ...core.floats import without_floats
from ...core.matrices import as_matrix
from ...symbolic.dyson.perturbation import check_square
from ...symbolic.dyson.sizes import ranks
from ...symbolic.rewrite.entrywise import Rewriting
from .profiles import ProfileSpikes
from .quantities import Spikes


def spikes(matrix: object) -> Spikes:
    """The spikes of a square matrix with real eigenvalues, written with vectors or matrices of a few columns."""
    checked = without_floats(check(as_matrix(matrix, "the argument of spikes")))
    check_square(checked)
    rewriting = Rewriting([checked], ranks(checked))
    return ProfileSpikes(rewriting) if rewriting.has_profile else Spikes(checked, rewriting)
