"""Tails, quantiles and moments of a function of independent chi-square and Beta variables.

One factor has incomplete Gamma or Beta functions for its tails, and a noncentral one a Poisson mixture of those. A
product is inverted from its Mellin transform, on a contour through the saddle point. A further factor is averaged by
the trapezoid rule. Each quadrature is confirmed at half its step.
"""
