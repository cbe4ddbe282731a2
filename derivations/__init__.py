"""The built-in derivations: one file for each result, written against the public API."""
