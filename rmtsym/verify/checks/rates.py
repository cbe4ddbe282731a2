"""Claims about rates: simulation checks the finite-p moments, and their slopes at very large p check the exponents."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp

from ...core.errors import InputError
from ...core.results import Part, Result
from ..claims import Claim, Rate, claims_table
from ..document import Document
from .sentences import claim_name


@dataclass(frozen=True, repr=False)
class CheckedRates(Result):
    """The claims that tie the formulas to simulation, the one for each minimal rate and point, and all of them."""

    moments: tuple[Claim, ...]
    minimal: dict[str, Rate]
    points: tuple[Rate, ...]
    claims: tuple[Claim, ...]

    def parts(self) -> Iterable[Part]:
        return [claims_table(self.claims)]


def check_rates(
    self: Document,
    rates: Any,
    *,
    name: str | None = None,
    method: str | None = None,
    printed: Mapping[str, Any] | None = None,
    errata: Mapping[str, tuple[str, ...]] | None = None,
    points: list[Mapping[str, Any]] | None = None,
    note: str = "",
    values: Mapping[Any, Any] | None = None,
    functions: Mapping[str, Callable[..., Any]] | None = None,
    sampler: Callable[..., Any] | None = None,
    rests_on: Sequence[Claim] = (),
    show: bool = True,
    row: bool = True,
    law: bool = True,
) -> CheckedRates:
    """Show the rates of a score (or a result of ``rs.rates``), claim them, and add their row to the table of methods.

    `printed` holds the exponents that a source gives. Each that differs becomes an erratum, for which `errata` may
    supply a label and a text, and then a place and a kind. `points` are further arguments for ``snr``, whose exponents
    are claimed too. `values` fixes the score's own symbols and `functions` its symbolic kernels.
    ``sampler(mixture, label, draws, rng)`` may give independent scores faster than the interpreter. `law` claims the
    Gaussian limit and the errors, where there are any.
    `rests_on` takes the place of those simulations, with claims of your own about the leading terms.
    """
    from ...symbolic.rates import interface
    from ...symbolic.rates.results.rates import Rates
    from .rate_claims import RateClaims
    from .rate_family import Family

    rates = rates if isinstance(rates, Rates) else interface.rates(rates)
    printed, errata = printed or {}, errata or {}
    if unknown := sorted((printed.keys() | errata.keys()) - rates.minimal.keys()):
        raise InputError(f"printed= and errata= take the keys {', '.join(rates.minimal)}; got {unknown}")
    name = name or claim_name(self, "rates")
    if show:
        self.show(rates)
    if row:
        self.rate_row(method or (self.title if name == "rates" else name), rates, printed, note)
    first = len(self.claims)
    claims = RateClaims(
        self, Family(rates, values or {}, functions or {}, 0 if rests_on else 2), name, sampler, rests_on
    )
    if not rests_on:
        claims.simulate(law)
    minimal = dict(claims.minimal())
    further = []
    for i, point in enumerate(points or [], 1):
        regime = rates.at(**point)
        if not isinstance(regime.snr, sp.Expr):
            raise InputError(f"there is nothing to claim at {regime.where}: the ratio is {regime.snr.explain()}")
        further.append(claims.ratio(f"snr{i}", regime, claims.support))
    claims.leading_terms()
    for quantity, exponent in printed.items():
        if quantity in minimal and exponent != rates.minimal[quantity]:
            claims.erratum(quantity, exponent, minimal[quantity], errata.get(quantity))
    return CheckedRates(claims.support, minimal, tuple(further), tuple(self.claims[first:]))
