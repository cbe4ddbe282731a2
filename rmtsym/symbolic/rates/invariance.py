"""Whether a statistic changes when both classes move by one vector."""

from ...core.errors import NotComputable
from .atoms import Loop
from .lowering import Lowering
from .problems import Problem
from .scatters import NoWishartMoments
from .signal_and_noise import Study
from .smooth import Regrid
from .space import Space, within
from .vertices import SHIFT


def is_translation_invariant(problem: Problem, study: Study) -> bool:
    return study.space.once("invariant", lambda: _is_invariant(problem, study))


def _is_invariant(problem: Problem, study: Study) -> bool:
    lowering = Lowering(Space(problem.classes, study.space.grid), problem.whole, 1, not study.stands_in)
    lowering.translate()
    try:
        value = problem.moments(lowering).values[0]
    except (Regrid, NoWishartMoments, NotComputable):
        # The same steps went through without the translation, so it has changed a centre.
        return False
    atoms = within([*value.terms.values(), *(centre for _, centre in lowering.expanded)])
    ends = [end for atom in atoms if isinstance(atom, Loop) for end in atom.ends]
    return SHIFT not in ends + [u for graph in value.terms for u, _, _ in graph]
