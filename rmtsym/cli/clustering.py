"""``rmtsym clustering``: what kernel spectral clustering can see of Gaussian classes."""

import json
import re
from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Annotated, Any

import typer

from ..core.errors import InputError, NotComputable
from .arguments import AsJson


def clustering(
    dimension: Annotated[str, typer.Option(help="p.")],
    sizes: Annotated[str, typer.Option(help="The sizes of the classes, as 512,512.")],
    kernel: Annotated[
        str, typer.Option(help="A formula in its argument t, or f, f' and f'' at tau, as 1,-0.5,1.")
    ] = "exp(-t/2)",
    mean_gap2: Annotated[
        str, typer.Option(help="The squared distance between the means; or one for each pair, in the order 12,13,23.")
    ] = "0",
    trace: Annotated[str, typer.Option(help="tr(C1 - C2).")] = "0",
    square: Annotated[str | None, typer.Option(help="tr (C1 - C2)^2. Default: trace^2/p.")] = None,
    covariance: Annotated[str, typer.Option(help="The eigenvalues of the mean covariance, in equal shares.")] = "1",
    equal_norms: Annotated[bool, typer.Option("--equal-norms", help="The points are rescaled to one norm.")] = False,
    matrix: Annotated[str, typer.Option(help="centred, plain or laplacian.")] = "centred",
    argument: Annotated[
        str, typer.Option(help="What the kernel is applied to: distance, inner or cosine.")
    ] = "distance",
    regime: Annotated[
        int | None,
        typer.Option(help="1, 2 or 3: the bare limit for an f'(tau) of order 1, zero or small. Default: by its size."),
    ] = None,
    end: Annotated[str | None, typer.Option(help="largest or least. Default: where the classes show.")] = None,
    approximate: Annotated[
        bool, typer.Option("--approximate", help="Where there is no limit, give rough values at typical norms.")
    ] = False,
    errors: Annotated[bool, typer.Option("--errors", help="Add the error of k-means on each class.")] = False,
    digits: Annotated[int | None, typer.Option(help="Significant digits. Default: 15.")] = None,
    as_json: AsJson = False,
) -> None:
    """Edge, thresholds, spikes, alignments and errors of kernel spectral clustering."""
    from ..core.parse import numbers
    from ..models.clustering.kernel import KernelClustering

    f = numbers(kernel, "kernel") if "," in kernel and "t" not in kernel.replace("sqrt", "") else kernel
    counts, levels = numbers(sizes, "sizes"), numbers(covariance, "covariance")
    model = KernelClustering(
        f,
        dimension,
        counts,
        _gaps(numbers(mean_gap2, "mean_gap2"), len(counts)),
        trace,
        square,
        levels,
        equal_norms,
        matrix,
        argument=argument,
        regime=regime,
        end=end,
        approximate=approximate,
    )
    # Values at typical norms are no limits, and get a few digits only.
    precision = 15 if digits is None and not model.depends_on_norms else digits
    quantities: dict[str, Callable[[int | None], object]] = {
        "edge": model.edge,
        "threshold_mean_gap2": partial(model.threshold, "mean_gap2"),
        "threshold_square": partial(model.threshold, "square"),
        "spike": model.spike,
        "alignment": model.alignment,
        "norm_spike": model.norm_spike,
    }
    if len(counts) > 2:
        del quantities["threshold_square"]
        for index in range(1, len(counts) - 1):
            quantities[f"spike_{index + 1}"] = partial(model.spike, index=index)
            quantities[f"alignment_{index + 1}"] = partial(model.alignment, index=index)
    if errors:
        shown = str if digits else "{:.6g}".format
        quantities["errors"] = lambda _: ", ".join(map(shown, model.law(digits=digits).errors))
    record = {"regime": str(model.regime), "end": model.end}
    record |= {"norms": "typical"} if model.depends_on_norms and approximate else {}
    refused = {}
    for name, compute in quantities.items():
        try:
            value = compute(precision)
        except NotComputable as reason:
            in_options = str(reason).replace("approximate=True", "--approximate")
            refused[name] = re.sub(r"regime=(\d)", r"--regime \1", in_options)
            record[name] = f"refused: {refused[name]}"
        else:
            record |= {} if value is None else {name: f"{value:.4g}" if isinstance(value, float) else str(value)}
    if {"edge", "spike", "alignment"} <= refused.keys():
        raise NotComputable(refused["edge"])
    print(json.dumps(record) if as_json else "\n".join(f"{name:<21}{value}" for name, value in record.items()))


def _gaps(given: list[Any], count: int) -> Any:
    """One number, or a table from its entries above the diagonal."""
    pairs = list(combinations(range(count), 2))
    if len(given) == 1:
        return given[0]
    if len(given) != len(pairs):
        raise InputError(f"--mean-gap2 takes one number, or {len(pairs)} for {count} classes; got {len(given)}")
    entries = dict(zip(pairs, given, strict=True))
    return [[entries.get((min(a, e), max(a, e)), 0) for e in range(count)] for a in range(count)]
