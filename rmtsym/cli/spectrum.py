"""``rmtsym spectrum``: the limiting law of the eigenvalues of a sample covariance, or of a robust scatter."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from ..core.errors import InputError
from .arguments import AsJson, law_argument, plot_format


def spectrum(
    ratio: Annotated[str, typer.Option(help="c = p/n, such as 1/4.")],
    population: Annotated[
        str | None, typer.Option(help="The law of the population's eigenvalues, or a file of them. Default: 1.")
    ] = None,
    weight: Annotated[str | None, typer.Option(help="The weight u(t) of a robust scatter, such as 2/(1+t).")] = None,
    texture: Annotated[str | None, typer.Option(help="The law of the texture, or a file of samples.")] = None,
    at: Annotated[str | None, typer.Option(help="Print the density and the CDF at these points, as 1,2.5,7/2.")] = None,
    digits: Annotated[int, typer.Option(help="Significant digits.")] = 15,
    certify: Annotated[bool, typer.Option("--certify", help="Also prove an interval for each edge.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Draw the density into this .pdf, .png or .svg file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Support, atoms and density of a limiting spectrum."""
    from ..core.parse import numbers
    from ..numeric.digits import check_digits
    from ..numeric.spectra.plot import profile

    check_digits(digits)
    form = plot and plot_format(plot)
    points = numbers(at, "--at") if at is not None else []
    model = _model(ratio, population, weight, texture)
    law = model if weight is None else model.spectrum()
    record: dict[str, Any] = {
        "support": [[str(lower), str(upper)] for lower, upper in law.support(digits)],
        "atoms": [{"location": str(location), "mass": str(mass)} for location, mass in law.atoms(digits)],
    }
    proved = model.support(digits, certify=True) if certify else []
    if certify:
        record["enclosures"] = {"support": [[lower.ends(), upper.ends()] for lower, upper in proved]}
    if points:
        columns = zip(points, law.density(points, digits), law.cdf(points, digits), strict=True)
        record["at"] = [{"x": str(x), "density": str(density), "cdf": str(cdf)} for x, density, cdf in columns]
    if plot:
        from ..report.figures import rendered

        plot.write_bytes(rendered(lambda figure: law.plot(figure.subplots()), 3.2, str(form)))
    if as_json:
        grid, density = profile(law, 200)
        print(json.dumps(record | {"grid": grid.tolist(), "density": density.tolist()}))
    else:
        print("\n".join(_lines(record, law, proved)))


def _model(ratio: str, population: str | None, weight: str | None, texture: str | None) -> Any:
    eigenvalues = None if population is None else law_argument(population, "population")
    if weight is None and texture is None:
        from ..models.sample_covariance import SampleCovariance

        return SampleCovariance(1 if eigenvalues is None else eigenvalues, ratio)
    if weight is None or texture is None:
        raise InputError("--weight and --texture go together; --weight 1 gives the sample covariance of textured data")
    from ..models.robust.kernel import RobustKernel

    return RobustKernel(weight, law_argument(texture, "texture"), ratio, scatter=eigenvalues)


def _lines(record: dict[str, Any], law: Any, proved: list[tuple[Any, Any]]) -> list[str]:
    from ..core.results import Grid, plain
    from ..numeric.spectra.plot import landmarks

    lines = [f"support  [{lower}, {upper}]" for lower, upper in record["support"]]
    lines += [f"atom     mass {atom['mass']} at {atom['location']}" for atom in record["atoms"]] or ["atoms    none"]
    for pair in proved:
        lines += [f"proved   {side} edge in {edge}" for side, edge in zip(("lower", "upper"), pair, strict=True)]
    if "at" in record:
        rows = [list(row.values()) for row in record["at"]]
    else:
        points = landmarks(law)
        rows = [
            [f"{x:g}", f"{d:.6g}", f"{f:.6f}"]
            for x, d, f in zip(points, law.density(points), law.cdf(points), strict=True)
        ]
    return [*lines, "", plain(Grid(["x", "density", "cdf"], rows))] if rows else lines
