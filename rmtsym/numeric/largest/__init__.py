"""The law of the largest eigenvalue of an expression, at given sizes."""
