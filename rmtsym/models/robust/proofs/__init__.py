"""Proved intervals for the robust kernel, from the same derived formulas as its estimates.

- The polynomials that decide a weight's kinks, signs and slopes are factored, and their roots isolated. This proves
  that u is continuous, positive and non-increasing, and that t u(t) does not decrease.
- The signs of the derivatives in gamma and m follow from the derived formulas, by factoring their integrands.
- g is inverted on the real line from a residual and a slope of at least 1. Off it, Krawczyk's test also proves
  analyticity.
- gamma, the edge and a spike are each proved by a strict change of sign of a monotone function.
- For an edge at the pole, x' is proved positive up to a point next to the pole. Beyond it 0 <= x' <= 1/m^2, and h' is
  bounded because c m^2 E[b^2/N^2] <= 1. So the proof need not decide whether a root lies there.
"""
