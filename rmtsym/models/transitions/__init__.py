"""Phase transitions: separability, exact recovery, and the Bayes error with its threshold.

By Gordon's theorem, which is assumed, a threshold of separability or recovery is the least mean squared distance from a
normal variable to an interval that depends on a few parameters. The distance and its derivatives are integrated
symbolically.

- For a teacher, basis pursuit, and covariances that are all scalar or all equal, Newton's method minimises a convex
  function. Its tangent planes around the estimate prove a bound on the global minimum.
- Other covariances, or a margin with a covariance that is not scalar, use the leave-one-out equations, followed from
  proportional covariances. Brouwer's theorem on a small cube proves that a root exists. That it is unique is assumed.
- The Bayes error is Bayes' rule in two scalar channels, solved by Newton's method in a bracket and proved by a change
  of sign. That the map is concave is assumed.
"""
