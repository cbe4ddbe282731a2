"""Estimators that minimise a convex loss, on mixtures and on teachers.

With its own point left out, a margin or residual h is Gaussian. With the point, it is the r that solves r + tau kappa
l'(r) = h, where kappa is the mean leverage. The loss then enters only through three means of l'(r) and its derivative
in h, for each class, and w has the law of a penalised quadratic problem built from them. That gives three unknowns for
each class, and the intercept. The step for one point and the cases of the loss are derived. That h is Gaussian, and the
law of w, are assumed.

The means use Gauss-Legendre rules between the images of the loss's kinks and bends. Newton's method finds the root, if
need be along a path from an easier problem.
"""
