"""Closed curves round a spectrum, and rules on them for given functions. They know no Dyson equation."""
