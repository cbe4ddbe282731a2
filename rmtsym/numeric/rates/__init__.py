"""The formulas of `rs.rates` at given values.

`polynomials` turns the engine's polynomials into numbers. `moments` expands a statistic until its next term is small,
`edgeworth` finds how far its law is from the Gaussian, and `values` gives each formula of a result from those.
"""
