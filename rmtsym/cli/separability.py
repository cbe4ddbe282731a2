"""``rmtsym separability``: the ratio p/n above which a hyperplane separates two labels."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from ..core.errors import InputError
from .arguments import AsJson, law_argument, names_file, option, plot_format, read_array


class _Family(NamedTuple):
    """The user's problem, as one of a family along the plot's axis. `options` gives its arguments at some places."""

    axis: str
    place: Any
    options: Callable[[Any], dict[str, Any]]
    takes_arrays: bool = True


def separability(
    signal: Annotated[str | None, option("Labels from a teacher w0, with this variance of x'w0.", "S")] = None,
    offset: Annotated[str | None, option("The teacher's own intercept. 0 by default.", "B")] = None,
    noise: Annotated[
        str | None, option("Labels are the sign of the score plus this noise. By default they are logistic.", "LAW")
    ] = None,
    means: Annotated[
        str | None, option("A mixture with these means, as '1,0; -1,0' or a file with one in each row.", "ROWS")
    ] = None,
    transpose: Annotated[bool, typer.Option("--transpose", help="The file of means has one in each column.")] = False,
    proportions: Annotated[str | None, option("The classes' proportions or sizes. Equal by default.", "LIST")] = None,
    variances: Annotated[str | None, option("Each class's variance in every direction. 1 by default.", "LIST")] = None,
    labels: Annotated[str | None, option("Each class's label, 1 or -1. For two classes, 1,-1.", "LIST")] = None,
    texture: Annotated[str | None, option("The law of a factor on each point's covariance, or a file.", "LAW")] = None,
    margin: Annotated[str, option("The least distance from a point to the hyperplane. 0 by default.", "K")] = "0",
    intercept: Annotated[bool, typer.Option(help="Whether the hyperplane may miss the origin.")] = True,
    ratio: Annotated[str | None, option("Also say on which side this p/n lies.", "R")] = None,
    digits: Annotated[int | None, option("Significant digits, all of them right. 15 by default.", "N")] = None,
    certify: Annotated[bool, typer.Option("--certify", help="Also prove an interval for the threshold.")] = False,
    plot: Annotated[Path | None, option("Draw the boundary into this .pdf, .png or .svg file.", "FILE")] = None,
    as_json: AsJson = False,
) -> None:
    """The p/n above which data are separable, and logistic regression has no solution.

    Without --signal or --means, the labels are random.
    """
    from ..core.parse import exact, positive
    from ..core.teacher import Teacher
    from ..models.transitions.separability import separability as threshold

    if signal is not None and means is not None:
        raise InputError("--signal is for a teacher and --means for a mixture: give one of the two")
    for name, given in {"offset": offset, "noise": noise}.items():
        if given is not None and signal is None:
            raise InputError(f"--{name} needs --signal")
    for name, given in {"proportions": proportions, "variances": variances, "labels": labels}.items():
        if given is not None and means is None:
            raise InputError(f"--{name} needs --means")
    if transpose and not (means is not None and names_file(means)):
        raise InputError("--transpose needs a file of --means")
    form, asked = plot and plot_format(plot), None if ratio is None else positive(ratio, "--ratio")
    law = 1 if texture is None else law_argument(texture, "texture")

    if means is not None:
        family = _mixtures(means, transpose, proportions, variances, labels, law, certify or (digits or 0) > 15)
    elif signal is not None:
        link: Any = "logistic" if noise is None else "sign"
        teacher = Teacher(link, signal=signal, offset=offset or 0, noise=noise or 0, texture=law)

        def taught(root: Any) -> dict[str, Any]:
            return {"data": Teacher(link, signal=root**2, offset=teacher.offset, noise=teacher.noise, texture=law)}

        family = _Family("deviation of the teacher's score", teacher.signal ** exact("1/2"), taught)
    else:
        family = _Family("margin", exact(margin, "the margin"), lambda at: {"margin": at, "texture": law})

    def at(place: Any, **precision: Any) -> Any:
        options: dict[str, Any] = {"margin": margin} | family.options(place)
        return threshold(intercept=intercept, **options, **precision)

    results: dict[str, Any] = {"threshold": (found := at(family.place, digits=digits))}
    if asked is not None:
        # A few rounded digits could put a ratio on the wrong side.
        closer = found if found.digits > 10 else at(family.place)
        gap = float(closer / asked) - 1
        results["separable"] = None if abs(gap) < 1e-10 else gap < 0
    proved = at(family.place, digits=digits, certify=True) if certify else None
    if plot:
        plot.write_bytes(_boundary(family, at, float(found), asked, str(form)))

    if as_json:
        enclosures = {"enclosures": {"threshold": proved.ends()}} if proved else {}
        print(json.dumps(results | enclosures, indent=2, default=str))
        return
    print(f"threshold  {found}", *([f"proved     in {proved}"] if proved else []), sep="\n")
    where = f"if p/n is above {found.decimal:.4g}" if found else "at any p/n"
    print(f"\nAs p and n grow, the data are separable {where}.")
    if asked is not None:
        side = {True: "they are", False: "they are not", None: "they are at the threshold"}[results["separable"]]
        print(f"At p/n = {ratio} {side}.")


def _mixtures(
    means: str, transpose: bool, proportions: Any, variances: Any, labels: Any, texture: Any, is_exact: bool
) -> _Family:
    import numpy as np

    from ..core.parse import exact, numbers
    from ..simulate.mixture import Mixture

    def doubles(text: str, what: str) -> list[float]:
        given = numbers(text, what)
        if is_exact and (odd := [value for value in given if exact(float(value)) != value]):
            raise InputError(
                f"for these digits the {what} must be decimals of at most 15 digits, which {odd[0]} is not"
            )
        return [float(value) for value in given]

    if names_file(means):
        table = read_array(means, "means")
        rows = list(table.T if transpose else table)
    else:
        rows = [np.array(doubles(row, "means")) for row in means.split(";")]
    shares = [exact(1)] * len(rows) if proportions is None else numbers(proportions, "proportions")
    if not all(share.is_Rational and share > 0 for share in shares):
        raise InputError(f"the proportions must be positive fractions, not {proportions}")
    sizes = [int(share * math.lcm(*(int(each.q) for each in shares))) for share in shares]
    spreads = None if variances is None else doubles(variances, "variances")
    rest = {"labels": None if labels is None else numbers(labels, "labels"), "texture": texture}
    return _Family(
        "factor on the means", 1, lambda at: {"data": Mixture([at * row for row in rows], spreads, sizes)} | rest, False
    )


def _boundary(family: _Family, at: Callable[..., Any], found: float, ratio: Any, form: str) -> bytes:
    import numpy as np

    from ..report.figures import rendered

    place = float(family.place)
    grid = np.linspace(0, 1, 61)[1:] ** 1.5 * (2 * place or 2)
    curve = at(grid) if family.takes_arrays else np.array([float(at(each)) for each in grid])

    def draw(figure: Any) -> None:
        axes, top = figure.subplots(), 1.25 * max(*curve, float(ratio or 0)) or 1
        axes.fill_between(grid, curve, top, alpha=0.15, linewidth=0, label="separable")
        axes.plot(grid, curve, color="C0")
        axes.plot(place, found, "o", color="C0", clip_on=False, label=f"threshold {found:.4g}")
        if ratio is not None:
            axes.plot(place, float(ratio), "s", color="C1", clip_on=False, label=f"$p/n$ = {float(ratio):.4g}")
        axes.set(xlabel=family.axis, ylabel="$p/n$", xlim=(0, grid[-1]), ylim=(0, top))
        figure.legend(loc="outside upper center", ncols=3)

    return rendered(draw, 3.2, form)
