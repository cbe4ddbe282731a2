from .exact_arrays import doubles as doubles
