"""Statistics of Gaussian data as functions of independent chi-square and Beta variables.

Each source is whitened. Woodbury's and Sylvester's identities take outer products out of inverses and determinants. A
rotation puts the vectors on the first axes, where a Wishart matrix enters through a corner of Bartlett's factor, whose
entries are independent. Normal and chi-square variables are then merged wherever the expression is shown to depend only
on a combination, a square, a sum or a ratio of them.
"""
