"""The table of minimal rates, derived beside printed."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from ..core.latex import latex
from ..core.results import Grid, plain
from ..core.text import Prose, to_plain
from ..verify.derivation import Derivation
from ..verify.runner import Progress
from ..verify.settings import Settings
from ..verify.targets import Target

QUANTITIES = {
    "norm_mu": ("|mu|", Prose(r"$\lVert\mu\rVert$")),
    "trace_dC": ("|tr dC|", Prose(r"$\lvert\operatorname{tr}\Delta C\rvert$")),
    "trace_dC2": ("tr dC^2", Prose(r"$\operatorname{tr}\Delta C^2$")),
}
# An exponent as text, such as "1/4" or "undecided". None: no rate is enough.
Exponent = str | None


@dataclass(frozen=True)
class RateLine:
    derivation: str
    place: tuple[Any, ...]
    method: str
    derived: Mapping[str, Exponent]
    printed: Mapping[str, Exponent]
    note: str
    details: str

    def differs(self, quantity: str) -> bool:
        return quantity in self.printed and self.printed[quantity] != self.derived[quantity]

    def record(self) -> dict[str, Any]:
        return {
            "derivation": self.derivation,
            "method": to_plain(self.method),
            "minimal": self.derived,
            "printed": self.printed,
            "note": to_plain(self.note),
        }


def lines_of(derivation: Derivation) -> list[RateLine]:
    def texts(exponents: Mapping[str, Any]) -> dict[str, Exponent]:
        return {
            name: None if exponents[name] is None else str(exponents[name]) for name in QUANTITIES if name in exponents
        }

    return [
        RateLine(
            derivation.name,
            derivation.place,
            row.method,
            texts(row.derived),
            texts(row.printed),
            row.note,
            "" if row.result is None else str(row.result),
        )
        for row in derivation.rate_rows
    ]


def rate_lines(target: Target, settings: Settings, progress: Progress) -> list[RateLine]:
    return [line for derivation in target.load(settings.data) for line in lines_of(derivation)]


def power(exponent: Exponent) -> str:
    """The rate p**exponent, for a terminal."""
    if exponent in (None, "undecided"):
        return exponent or "never"
    return {"0": "1", "1": "p"}.get(exponent, f"p^({exponent})" if not exponent.isdigit() else f"p^{exponent}")


def typeset_power(exponent: Exponent) -> str:
    if exponent in (None, "undecided"):
        return power(exponent)
    value = Fraction(exponent)
    return Prose("$1$" if value == 0 else "$p$" if value == 1 else f"$p^{{{value}}}$")


def stated_rates(derivation: Derivation) -> list[list[str]]:
    """For a proposition: each method, and its minimal rates with the conditions that the engine found for them."""
    from ..symbolic.rates.results.rates import Rates, requirements

    def entry(line: RateLine, result: Any, quantity: str) -> str:
        rate = line.derived.get(quantity)
        needs = requirements(result, quantity) if isinstance(result, Rates) and rate not in (None, "undecided") else []
        conditions = " and ".join(f"${latex(need)}$" for need in needs)
        return Prose((typeset_power(rate) if quantity in line.derived else "") + (conditions and f" if {conditions}"))

    return [
        [line.method, *(entry(line, row.result, quantity) for quantity in QUANTITIES)]
        for line, row in zip(lines_of(derivation), derivation.rate_rows, strict=True)
    ]


def plain_table(lines: Sequence[RateLine], details: bool) -> str:
    def entry(line: RateLine, quantity: str) -> str:
        derived = power(line.derived[quantity])
        if quantity not in line.printed:
            return derived
        return f"{derived} [{power(line.printed[quantity])}]" + " *" * line.differs(quantity)

    rows = [[line.method, *(entry(line, quantity) for quantity in QUANTITIES)] for line in lines]
    table = [plain(Grid(["method", *(name for name, _ in QUANTITIES.values())], rows))]
    table.append("\nThe least order at which each quantity alone gives a non-trivial error.")
    if any(line.printed for line in lines):
        table.append("[ ] as printed in the source; * where the two differ.")
    for note in dict.fromkeys(line.note for line in lines if line.note):
        methods = "; ".join(to_plain(line.method) for line in lines if line.note == note)
        table.append(f"{methods}: {to_plain(note)}")
    sections = [f"{to_plain(line.method)}\n{textwrap.indent(line.details, '  ')}\n" for line in lines if line.details]
    return "\n".join([*(sections if details else []), *table])
