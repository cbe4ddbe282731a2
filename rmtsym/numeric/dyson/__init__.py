"""Solving the systems of deterministic equivalents, on the right branch.

Each inverse is shifted far from the spectrum, and Newton steps bring the shift back. A root is accepted only if the
stability operator H -> G E[X H X*] G* has spectral radius below 1. That holds exactly when the inverse is bounded and
the root is its limit, also for matrices that are not symmetric. Where everything that is inverted commutes, the work is
done in the common eigenbasis. Matrices that meet in no sum or product each have their own.

A trace or a form is refused if a few directions dominate it. The test compares the Frobenius norm of each matrix in the
limit with its trace, so a spike that a resolvent damps does no harm.
"""
