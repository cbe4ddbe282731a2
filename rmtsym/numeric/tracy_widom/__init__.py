"""The Tracy-Widom laws, from the Hastings-McLeod solution of the second Painlevé equation.

The solution is continued by Taylor series. For doubles, piecewise polynomials are fitted to it on first use. With
digits, the lower tail loses 0.41 |x|^(3/2) of the working digits.
"""
