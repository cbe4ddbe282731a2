"""rs.fluctuations, and its formulas at given values."""
