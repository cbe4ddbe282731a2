"""Whether a statistic changes when both classes move by one vector."""

from ....core.errors import NotComputable
from ..lowering.rules import Lowering
from ..lowering.taylor import NewGrid
from ..lowering.wisharts import NoWishartMoments
from ..problems import RateProblem
from ..scalars.atoms import TraceOrForm
from ..scalars.mixture_ring import MixtureRing
from ..scalars.polynomial import nested_atoms
from ..vertices import SHIFT
from .signal_and_noise import ProblemExpansion


def is_translation_invariant(problem: RateProblem, expansion: ProblemExpansion) -> bool:
    return expansion.ring.cached("invariant", lambda: _is_invariant(problem, expansion))


def _is_invariant(problem: RateProblem, expansion: ProblemExpansion) -> bool:
    lowering = Lowering(MixtureRing(problem.classes, expansion.ring.grid), problem.whole, 1, not expansion.stands_in)
    lowering.translate()
    try:
        value = problem.lowered(lowering).values[0]
    except (NewGrid, NoWishartMoments, NotComputable):
        # The same steps went through without the translation, so it has changed a centre.
        return False
    atoms = nested_atoms([*value.terms.values(), *(centre for _, centre in lowering.expanded)])
    ends = [end for atom in atoms if isinstance(atom, TraceOrForm) for end in atom.ends]
    return SHIFT not in ends + [u for graph in value.terms for u, _, _ in graph]
