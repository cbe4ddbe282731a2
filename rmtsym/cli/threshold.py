"""``rmtsym threshold``: the phase transition of the robust kernel."""

import json
from functools import partial
from typing import Annotated, Any

import typer

from ..core.errors import InputError
from .arguments import AsJson, law_argument, names_file, option, read_array


def threshold(
    weight: Annotated[
        str, option("Maronna's u as a formula in t, such as '2/(1+t)'; or a point's own weight, in tau.", "U")
    ],
    texture: Annotated[str, option("The law of tau, such as 'abs(student(1))', or a file of samples.", "LAW")],
    ratio: Annotated[str, option("p/n. From 1 on, Maronna's estimator needs --shrinkage.", "R")],
    shrinkage: Annotated[
        str, option("The share of the identity in the estimator, from 0 to below 1; or best, to choose it.", "R")
    ] = "0",
    strength: Annotated[str | None, option("Also give the spike, alignment and error at this strength.", "L")] = None,
    means: Annotated[
        str | None, option("k class means, as '4,0,0; 0,4,0; 0,0,4' or a file with one in each row.", "ROWS")
    ] = None,
    transpose: Annotated[bool, typer.Option("--transpose", help="The file of means has one in each column.")] = False,
    proportions: Annotated[str | None, option("The classes' proportions or sizes. Equal by default.", "LIST")] = None,
    scatter: Annotated[
        str | None, option("C: a law of eigenvalues, or a file with its diagonal or the whole matrix.", "C")
    ] = None,
    direction: Annotated[
        str | None, option("The eigenvalue of C along the mean, a law of them, or a file with a vector.", "D")
    ] = None,
    along: Annotated[
        str | None, option("If C is a law: its eigenvalue on each coordinate of the means.", "LIST")
    ] = None,
    best: Annotated[
        str | None,
        option(
            "Choose the parameter, or the shrinkage, for the best alignment, error, threshold or scatter_error.",
            "WHAT",
        ),
    ] = None,
    bounds: Annotated[str | None, option("The range of that parameter.", "LOW,HIGH")] = None,
    samples: Annotated[str | None, option("Predict for this many points, not for the limit.", "N")] = None,
    deviations: Annotated[
        bool, typer.Option("--deviations", help="Also the standard deviations of the spike and the alignment.")
    ] = False,
    false_alarm: Annotated[
        str | None, option("Also the top eigenvalue that data without classes exceed with this chance.", "A")
    ] = None,
    given_textures: Annotated[
        bool, typer.Option("--given-textures", help="For those two, the textures are fixed and not drawn.")
    ] = False,
    field: Annotated[
        str, option("real, or complex for circular data. Of the limits, only the error depends on it.", "F")
    ] = "real",
    digits: Annotated[int | None, option("Significant digits, all of them right. 15 by default.", "N")] = None,
    certify: Annotated[bool, typer.Option("--certify", help="Also prove an interval for each value.")] = False,
    as_json: AsJson = False,
) -> None:
    """gamma, the edge of the spectrum, and the strength at which a spike leaves it."""
    from ..core.parse import exact, numbers
    from ..models.robust.kernel import RobustKernel
    from ..models.robust.remote import REMARK
    from ..numeric.digits import Digits, check_digits

    if shrinkage == "best" and best is None:
        best = "threshold" if strength is None else "alignment"
    for given, name, needed, other in (
        (proportions, "proportions", means, "means"),
        (along, "along", means, "means"),
        (bounds, "bounds", best, "best"),
        (false_alarm, "false-alarm", samples, "samples"),
        (deviations or None, "deviations", samples, "samples"),
        (deviations or None, "deviations", strength, "strength"),
        (given_textures or None, "given-textures", deviations or false_alarm, "deviations or --false-alarm"),
    ):
        if given is not None and needed is None:
            raise InputError(f"--{name} needs --{other}")
    if transpose and not (means is not None and names_file(means)):
        raise InputError("--transpose needs a file of --means")
    if certify and means is not None:
        remedy = "leave out --certify" if scatter else "give each strength of the classes with --strength"
        raise InputError(f"--certify does not cover --means: {remedy}")
    if samples is not None and (certify or best is not None):
        raise InputError(f"--{'certify' if certify else 'best'} is for the limit, so it does not go with --samples")
    if digits is not None:
        check_digits(digits)
    if strength is not None and exact(strength, "strength") < 0:
        raise InputError(f"the strength cannot be negative, but it is {strength}")
    law = law_argument(texture, "texture")
    geometry = {"scatter": _text_or_file(scatter, "scatter"), "direction": _text_or_file(direction, "direction")}
    geometry["field"] = field

    results: dict[str, Any] = {}
    remarks = []
    if best is None:
        model = RobustKernel(weight, law, ratio, samples=samples, shrinkage=shrinkage, **geometry)
    else:
        from ..models.robust.best import best_shrinkage, best_weight

        ends = None if bounds is None else numbers(bounds, "bounds")
        name = "shrinkage" if shrinkage == "best" else "parameter"
        search = best_shrinkage if shrinkage == "best" else partial(best_weight, shrinkage=shrinkage)
        found = search(weight, law, ratio, strength, criterion=best, bounds=ends, digits=digits or 15, **geometry)
        model, results[name] = found.model, found.value
        if best == "scatter_error":
            results[best] = Digits(found.score.decimal)
        if found.is_at_end:
            remarks.append(f"The best {name} is at the end of the range that was searched.")

    classes = None
    if means is not None:
        rows = _text_or_file(means, "means")
        if isinstance(rows, str):
            rows = [row.split(",") if "j" in row else numbers(row, "means") for row in rows.split(";")]
        classes = model.classes(
            rows.T if transpose else rows,
            None if proportions is None else numbers(proportions, "proportions"),
            along=None if along is None else numbers(along, "along"),
            digits=digits,
        )
    enclosures = _values(model, strength, digits, certify=True) if certify else {}
    results |= {name: Digits(value.decimal) for name, value in _values(model, strength, digits).items()}
    for name in ("spike_sd", "alignment_sd") * deviations:
        results[name] = getattr(model, name)(strength, given_textures=given_textures)
    if false_alarm is not None:
        results["detection"] = model.detection_threshold(false_alarm, given_textures=given_textures)
    remarks, sampled = remarks + model.remarks(strength), model.in_samples(strength)

    if as_json:
        if classes is not None:
            columns = classes.strengths, classes.spikes, classes.alignments, classes.multiplicities
            keys = "strength", "spike", "alignment", "multiplicity"
            results["classes"] = [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
        if sampled:
            results["samples"] = sampled
        if certify:
            results["enclosures"] = {name: enclosure.ends() for name, enclosure in enclosures.items()}
        print(json.dumps(results, indent=2, default=str))
        return
    print(_listed(results))
    proved = enclosures and f"Proved to lie in:\n{_listed(enclosures)}"
    beside = sampled and f"{REMARK}\n{_beside(results, sampled)}"
    for paragraph in filter(None, [beside, proved, classes and str(classes), *remarks]):
        print(f"\n{paragraph}")


def _values(model: Any, strength: str | None, digits: int | None, certify: bool = False) -> dict[str, Any]:
    names = ["gamma"] * (model.weight.variable == "t") + ["edge", "threshold"]
    values = {name: getattr(model, name)(digits, certify) for name in names}
    if strength is not None:
        values |= {name: getattr(model, name)(strength, digits, certify) for name in ("spike", "alignment", "error")}
    return values


def _listed(values: dict[str, Any]) -> str:
    width = max(10, *map(len, values))
    return "\n".join(f"{name:<{width}} {value}" for name, value in values.items())


def _beside(limits: dict[str, Any], sampled: dict[int, dict[str, Any]]) -> str:
    names = list(next(iter(sampled.values())))
    rows = {"limit": limits} | {f"n = {size:,}": values for size, values in sampled.items()}
    table = [["", *names], *([label, *(f"{float(row[name]):.4g}" for name in names)] for label, row in rows.items())]
    return "\n".join(f"{label:<15}{''.join(f'{cell:<11}' for cell in cells)}".rstrip() for label, *cells in table)


def _text_or_file(text: str | None, what: str) -> Any:
    return read_array(text, what) if text is not None and names_file(text) else text
