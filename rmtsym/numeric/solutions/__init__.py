"""The roots behind `rs.solution`: counted in interval arithmetic where that decides, and refined to any digits."""
