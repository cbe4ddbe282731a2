"""Statistics of Gaussian data as functions of independent chi-square and Beta variables."""
