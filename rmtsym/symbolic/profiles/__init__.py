"""Variance profiles: pencils whose self-energy is diagonal, so that their unknowns are vectors."""
