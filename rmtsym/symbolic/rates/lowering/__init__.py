"""From a SymPy expression to its Wiener chaos. Start at `rules.Lowering`."""
