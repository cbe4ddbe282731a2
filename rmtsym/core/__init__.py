"""Expression nodes, laws, weights, the text parser, steps and printing."""

from . import sympy_hooks as sympy_hooks
