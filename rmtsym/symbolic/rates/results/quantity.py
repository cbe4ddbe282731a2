"""What a formula of a result stands for, so that it can be evaluated with every term that matters."""

from typing import Any

import sympy as sp

from ....core.checks import nodes
from ....core.classes import COVARIANCES, MEANS, p
from ....core.kernel import kernel_of
from ....core.matrices import Covariance
from ..problems import RateProblem

ARGUMENT = sp.Symbol("kernel argument", real=True)


class Quantity(sp.Atom):
    """One moment or error of a statistic. `name` is that of the result's attribute, and `index` its place there.

    `degree` is the least to which smooth functions are expanded. `formulas` are leading terms that the value rests on:
    the signal, the threshold and the variances, and last the formula itself. They are given only where it needs them.
    """

    __slots__ = ("degree", "formulas", "index", "name", "problem")

    def __new__(cls, problem: RateProblem, degree: int, name: str, index: int, formulas: sp.Tuple) -> "Quantity":
        atom = super().__new__(cls)
        atom.problem, atom.degree, atom.name, atom.index, atom.formulas = problem, degree, name, index, formulas
        return atom

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.problem, self.degree, self.name, self.index, self.formulas

    def _hashable_content(self) -> tuple[Any, ...]:
        return type(self.problem).__name__, self.problem.whole, self.degree, self.name, self.index, self.formulas

    def _sympystr(self, printer: Any) -> str:
        return f"{self.name}[{self.index}]"

    @property
    def parameters(self) -> sp.Tuple:
        """The symbols of the classes and of the statistic, and each symbolic kernel as a function."""
        found = list(nodes(sp.Tuple(self.problem.whole, *self.formulas.free_symbols)))
        own = {node for node in found if isinstance(node, sp.Symbol | Covariance) and not isinstance(node, sp.Dummy)}
        own |= {p, *MEANS, *(C for C in COVARIANCES[self.problem.classes.covariances] if not C.is_Identity)}
        kernels = {sp.Lambda(ARGUMENT, kernel(ARGUMENT)) for node in found if (kernel := kernel_of(node))}
        return sp.Tuple(*sorted(own | kernels, key=str))
