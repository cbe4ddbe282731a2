"""What the limit of a kernel model leaves out at the given p, and whether that changes its answer.

For a classifier, these finite-size corrections come from a table of the kernel between typical points, with no Taylor
series. They include every derivative of the kernel, the skewness of the norms, the diagonal of K, and the inverse in
the algorithm along the classes and the norms. The terms after those are the next cumulants of the inner products and of
the statistic, and the inverse along the largest variances. With three or more classes the table is over classes and
radii, and what it omits is measured on every pair with the fuller table of two classes.
"""
