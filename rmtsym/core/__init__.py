"""Expression nodes, laws, weights, the text parser, steps and printing."""

from . import sympy_caches as sympy_caches
from . import sympy_hooks as sympy_hooks
