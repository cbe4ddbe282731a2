"""LaTeX, figures and JSON."""
