"""rs.optimum: a survey of the whole range in doubles, and then the least value to any digits."""
