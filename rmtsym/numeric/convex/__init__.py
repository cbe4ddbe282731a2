"""Gaussian means along the graph of a convex loss, and the solver of their fixed point."""
