"""Samplers and the algorithms themselves, in NumPy: the witness that the formulas are checked against."""
