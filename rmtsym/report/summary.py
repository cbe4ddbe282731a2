"""A section's verdicts in one line, and in one picture."""

from collections.abc import Sequence
from functools import partial

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..verify import content
from ..verify.results import ClaimResult, percent, tally
from .figures import COLOURS
from .templating import Markup

# The most claims that have a panel each.
_PANELS = 3


def verdict_line(results: Sequence[ClaimResult]) -> str:
    """The counts, and the range of the resolutions at which the simulated claims were confirmed."""
    held = [result for result in results if result.as_expected and result.verdict == "confirmed"]
    simulated = [result.resolution for result in held if result.deciding.measurements and result.resolution]
    shares = sorted(share for share in simulated if share < 1)
    exponents = [result.resolution or 0 for result in held if result.kind == "rate"]
    parts = []
    if shares:
        parts.append(" to ".join(dict.fromkeys(f"±{percent(share)}" for share in (shares[0], shares[-1]))))
    if zeros := len(simulated) - len(shares):
        parts.append(f"{zeros} near zero in absolute terms")
    if exponents:
        parts.append(f"±{max(exponents):.1g} in rates".replace("e-0", "e-"))
    if rough := sum(result.approximate for result in held):
        parts.append(f"{rough} approximate")
    return tally(results) + (f" Resolution {'; '.join(parts)}." if parts else "")


def simulated(results: Sequence[ClaimResult]) -> dict[int, ClaimResult]:
    """By their numbers, the claims that simulation should confirm."""
    return {
        number: result
        for number, result in enumerate(results, 1)
        if result.expected == "confirmed" and result.deciding.measurements and result.deciding.margin
        if result.deciding.interval
    }


def figure_of(claims: dict[int, ClaimResult], section: str) -> content.Figure:
    """For a section that has no figure of its own."""
    if len(claims) > _PANELS:
        caption = f"The simulated intervals less the formulas, for the numbered claims of {section}."
        return content.Figure("gaps", Markup(caption), partial(_draw_gaps, claims), 1.15)
    caption = f"The formulas of {section} (lines), and the simulated means with two standard errors (points)."
    return content.Figure("gaps", Markup(caption), partial(_draw_means, claims), 1.4)


def _draw_means(claims: dict[int, ClaimResult], figure: Figure) -> None:
    for axes, result in zip(figure.subplots(1, len(claims), squeeze=False)[0], claims.values(), strict=True):
        found = result.deciding.measurements
        places = range(len(found))
        axes.plot([-0.5, *places, len(found) - 0.5], [each.predicted for each in (found[0], *found, found[-1])])
        axes.errorbar(places, [each.simulated for each in found], [2 * each.standard_error for each in found], fmt="o")
        axes.set_xticks(places, [str(each.size or f"{each.replicates:,} replicates") for each in found])
        axes.set_title(result.id.partition(".")[2][-30:], parse_math=False)
        axes.set(xlabel="$p$" if found[0].size else "")
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.ticklabel_format(axis="y", useOffset=False)


def _draw_gaps(claims: dict[int, ClaimResult], figure: Figure) -> None:
    """Each interval less its formula, in the unit of which the claim's tolerance is a share."""
    axes = figure.subplots()
    axes.axhline(0, color=COLOURS[7], linewidth=0.6)
    for place, result in enumerate(claims.values()):
        found = result.deciding
        assert found.interval and found.margin and found.predicted is not None
        ends = [100 * (end - found.predicted) * result.tolerance / found.margin for end in found.interval]
        colour = COLOURS[1] if not result.as_expected else COLOURS[7] if result.approximate else COLOURS[0]
        axes.plot([place, place], ends, color=colour, marker="_", markersize=5)
    step = 1 + len(claims) // 40
    axes.set_xticks(range(0, len(claims), step), list(map(str, claims))[::step], fontsize=8)
    axes.set(xlim=(-1, len(claims)), xlabel="claim", ylabel="gap (%)")
    axes.yaxis.set_major_locator(MaxNLocator(4))
