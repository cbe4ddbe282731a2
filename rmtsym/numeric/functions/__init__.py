"""Limits of functions of random matrices: Dyson systems, integrated on contours.

1. Adjacent functions of one matrix are merged, and each is replaced by the resolvent. The equivalent of that trace or
   form is the kernel of the integral. Its bias and covariance are the kernels of the fluctuations.
2. `rs.spectrum` and `rs.spikes` give the intervals of the support, the atoms and the spikes.
3. A contour is an ellipse around some of them, in z or in log|z - a| for a nearby point a, with the trapezoid rule. The
   rule represents a rational function, and is accepted only if that equals f at trial points of the spectrum, to the
   working precision. A pole, a branch cut or fast growth inside the contour fails this test. The cheapest contour that
   passes is taken. If none does, the intervals are split at their widest gap.
4. An isolated eigenvalue at 0, as for p > n, gives f(0) times a residue, so f need not be analytic there.
5. The kernels are cached, so a new value of a parameter of f costs one sum.
6. Three or four contours would need too many nodes. Each f is then a sum of 10 to 40 poles, from the AAA algorithm, and
   the sum is repeated with other poles as a check.
"""
