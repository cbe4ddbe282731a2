"""Theorems 2 and 3 as steps to be read. Where a sentence states a fact about a formula, that fact is established."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property

import sympy as sp

from ...core.fields import Field
from ...core.results import Part, Result
from ...core.scalars import dot, tr
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...numeric.enclosure.signs import establish
from .equivalent import class_determinant, kernel_form, labels, resolvents
from .leave_one_out import shrinkage_steps
from .proofs.lemmas import establish_branch
from .symbols import E, mu, n, q, y
from .theory import Theory, theory

_ENTRY, _ALIGNMENT = sp.sqrt(n) * sp.Symbol("ubm_i"), sp.Symbol("zeta")

_CIRCULAR = Step(
    "assumed",
    Prose(
        r"The data are complex: $w_i$ is uniform on the complex sphere, and $C$ is Hermitian. In what follows, read "
        r"$\top$ as the conjugate transpose, and the square of a product of vectors as its squared modulus. The limits "
        r"use the noise only through its covariance and the concentration of its forms, so they are those of real "
        r"data. The noise of a product of a point with a fixed vector is circular."
    ),
)


class ExplainedTheory(Theory, Result):
    """The formulas of a `Theory`, with the steps that lead to them."""

    def __init__(self, formulas: Theory, field: Field, is_shrunk: bool) -> None:
        vars(self).update(vars(formulas))
        self.field, self.is_shrunk = field, is_shrunk
        if field == "complex":
            self._derive_sign_rule(field)

    @property
    def _opening(self) -> list[Step]:
        return [_CIRCULAR] if self.field == "complex" else []

    @cached_property
    def spike_steps(self) -> Steps:
        """The steps that follow Theorem 1."""
        noise = [*shrinkage_steps(self.is_shrunk), *resolvents().steps, *self.bulk.steps]
        return Steps([*self._opening, *noise, *_spikes(self), *_eigenvectors(self)])

    @property
    def scatter_steps(self) -> Steps:
        """What a general C changes in those steps."""
        return Steps(_general_scatter(theory(isotropic=False)))

    @property
    def steps(self) -> Steps:
        return Steps([*self._opening, *self.weights.steps, *list(self.spike_steps)[len(self._opening) :]])

    def parts(self) -> Iterable[Part]:
        return self.steps


@cache
def explained_theory(isotropic: bool, field: Field, is_shrunk: bool) -> ExplainedTheory:
    return ExplainedTheory(theory(isotropic), field, is_shrunk)


def _general_scatter(T: Theory) -> Iterator[Step]:
    yield from T.bulk.steps
    yield _derived(
        r"The same pole and residue give the spike, the alignment $\zeta$ and the entry law. $F'$ is the derivative "
        r"of $F = \ell h$ in $z$.",
        equation(1 + T.F, sp.S.Zero),
        T.F_slope.equation(),
        T.r.equation(),
        equation(_ALIGNMENT, T.alignment),
        equation(T.kappa, T.snr),
    )
    yield _derived(
        r"The determinant of $k$ classes holds for any $C$. It vanishes where an eigenvalue of $\mathbb{E}[v/N]\, "
        r"D_n^{1/2} M^\top R M D_n^{1/2}$ is $-1$, and $e$ is the eigenvector there. The eigenvectors change with "
        r"$z$, so the strengths alone no longer set the spikes.",
        _determinant(),
    )


def _spikes(T: Theory) -> Iterator[Step]:
    yield _derived(
        r"Let the columns of $M$ be the means of the $k$ classes, and those of $J$ their indicators, so that "
        r"$D_n = J^\top J/n$ holds their proportions. By the determinant lemma, the spikes are the roots of",
        _determinant(),
    )
    condition = (
        r"For $C = I$, $R = m I$. So there is one factor for each eigenvalue $\ell$ of $D_n^{1/2} M^\top M D_n^{1/2}$, "
        r"called a strength. With $e$ its unit eigenvector, that factor is"
        if T.isotropic
        else r"At a root, let $e$ be the unit null vector of $I + \mathbb{E}[v/N]\, D_n^{1/2} M^\top R M D_n^{1/2}$. "
        r"The factor that vanishes is"
    )
    yield _derived(
        condition + r" the determinant of data with the means $j_i \mu$, where $\mu = M D_n^{1/2} e$, and "
        r"$j_i = e_a \sqrt{n/n_a}$ in class $a$. With $q = \mu^\top R \mu$, the form "
        r"$\frac1n j^\top (K - z)^{-1} j$ of their kernel tends to",
        equation(sp.Symbol("Gamma_j"), sp.expand(kernel_form(), deep=False, power_exp=False)),
    )
    yield _derived(
        r"So a spike is a root of $1 + F$, where $F = \ell h$.", equation(1 + T.F, sp.S.Zero), T.h.equation()
    )
    if T.isotropic:
        establish_branch(T)
        yield _derived(
            r"On the branch $m < 0 < N$, so $h$ is negative and increases to 0. Hence there is a spike exactly when "
            r"$\ell$ exceeds the threshold $-1/h(m_+)$.",
            equation(sp.Symbol("hprime"), T.F_slope * T.slope / T.l),
        )
    yield Step(
        "assumed",
        "No other eigenvalue stays outside the limiting support (Bai and Silverstein). So at or below the threshold "
        "the top eigenvalue tends to the edge, and the alignment of its eigenvector is taken to tend to 0.",
    )


def _eigenvectors(T: ExplainedTheory) -> Iterator[Step]:
    normals, entry = r"$\xi_i$ standard normal", "an entry"
    if T.field == "complex":
        normals = r"$\xi_i$ and $\eta_i$ independent standard normals, and the phase that makes $A$ positive"
        entry = "the real part of an entry"
    yield _derived(
        r"The residue of $\Gamma_j$ at the spike is minus the alignment $\zeta = (j^\top \boldsymbol{u})^2/n$ of the "
        r"unit eigenvector $\boldsymbol{u}$ of $K$ with the classes. $F'$ is the derivative in $z$.",
        equation(sp.Symbol("Fprime"), T.F_slope) if T.isotropic else T.F_slope.equation(),
        T.r.equation(),
        equation(_ALIGNMENT, T.alignment),
    )
    yield _derived(
        r"Write $(K - z)^{-1}$ through $(\hat C - z)^{-1}$, and leave one point out of that, as for Theorem 1, with "
        r"$y = \frac1p x_i^\top (\hat C_{-i} - z)^{-1} x_i$. This gives $\Gamma_i$, the $i$th diagonal entry of "
        r"$(K - z)^{-1}$, whose residue is $-\boldsymbol{u}_i^2$.",
        equation(sp.Symbol("Gamma_i"), T.diagonal),
    )
    yield Step(
        "assumed",
        Prose(
            r"Near a spike $\lambda$ of $\hat C_{-i}$, with unit eigenvector $\omega$, the resolvent is its pole plus "
            r"a part whose forms concentrate:"
        ),
        [equation(y, T.near_spike)],
    )
    yield _derived(
        rf"As $x_i^\top \omega$ is normal, an entry then has this law, with {normals}:",
        equation(_ENTRY, T.entry),
        *(equation(letter, value / sp.sqrt(sp.Symbol("lambda"))) for letter, value in T.projections.items()),
    )
    yield _derived(
        r"The alignment fixes $A$, and $|\boldsymbol{u}| = 1$ fixes $B$.",
        equation(T.A**2, T.A2),
        equation(T.B**2, T.B2),
    )
    yield _derived(
        rf"For two equal classes with opposite means, $j_i = \pm 1$. With $Q$ the normal tail, the sign of {entry} "
        r"errs with probability $\varepsilon$, which depends on the weight only through $\kappa = A^2/B^2$.",
        equation(T.kappa, T.snr),
        equation(sp.Symbol("varepsilon"), E(sp.Function("Q")(T.margin))),
    )
    if T.isotropic:
        yield _derived(
            r"As $\ell$ grows, $m \to 0$, and the alignment tends to",
            equation(sp.Symbol("zeta_infty"), T.alignment_limit),
        )


def _determinant() -> sp.Equality:
    """The spike equation of k classes. For one column it must be the denominator of the kernel's equivalent."""
    determinant = class_determinant()
    (term,) = (term for term in determinant.arg.args if not term.is_Identity)
    columns = {part: {"M": mu, "J": labels}.get(part.name, part) for part in term.atoms(sp.MatrixSymbol)}
    factor, (*first, left, right) = term.xreplace(columns).as_coeff_matrices()
    single = (factor * tr(sp.MatMul(*first)) * tr(left * right)).xreplace({dot(labels, labels): n})
    single = single.xreplace({dot(mu, resolvents().R * mu): q})
    poles = [power.base for power in kernel_form().atoms(sp.Pow) if power.has(q)]
    establish("one mean is a case of k classes", 1 + single - sp.Mul(*poles), vanishes=True)
    return equation(determinant, sp.S.Zero)


def _derived(text: str, *formulas: sp.Basic) -> Step:
    return Step("derived", Prose(text), formulas)
