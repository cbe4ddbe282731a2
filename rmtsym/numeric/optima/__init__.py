"""rs.optimum: a survey of the whole range in doubles, and then the least value to any digits.

The survey adds samples at bends and at every local minimum that could be the least. Ties in doubles are settled with up
to 130 digits. The digits of the argument are confirmed by values with twice as many: the function is worse just below
it and just above it.
"""
