"""Proved intervals, in Arb's ball arithmetic. An estimate only says where to look; it is never trusted.

A mean uses Gauss-Legendre rules on subintervals, with an error bound from the size of the integrand on a complex box in
which it is shown to be analytic. Tails, kinks and singular ends are bounded by the range of the integrand times their
mass, or times a partial moment where the weight is unbounded.

For a support, the slope of the inverse map is concave between two eigenvalues. Each such gap is proved to contain one
interval on which the map increases, or none. That those intervals give the support is Silverstein and Choi's theorem,
which is assumed. A proof that fails is repeated with up to 70 more digits.
"""
