"""One algebra of words in matrices, for the moment, Dyson and rate engines."""
