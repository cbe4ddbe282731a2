"""From a SymPy expression to its Wiener chaos. Start at `rules.Lowering`."""

from ..vertices import free_point, label_of  # noqa: F401  # old name
