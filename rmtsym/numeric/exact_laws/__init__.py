"""Tails, quantiles and moments of a function of independent chi-square and Beta variables."""
