"""Estimators that minimise a convex loss, on mixtures and on teachers."""
