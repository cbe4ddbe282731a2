"""``rmtsym clustering``: what kernel spectral clustering can see of two Gaussian classes."""

import json
from typing import Annotated

import typer


def clustering(
    dimension: Annotated[str, typer.Option(help="p.")],
    sizes: Annotated[str, typer.Option(help="The sizes of the two classes, as 512,512.")],
    kernel: Annotated[
        str, typer.Option(help="A formula in t = |x - y|^2/p, or f, f' and f'' at tau, as 1,-0.5,1.")
    ] = "exp(-t/2)",
    mean_gap2: Annotated[str, typer.Option(help="The squared distance between the means.")] = "0",
    trace: Annotated[str, typer.Option(help="tr(C1 - C2).")] = "0",
    square: Annotated[str | None, typer.Option(help="tr (C1 - C2)^2. Default: trace^2/p.")] = None,
    covariance: Annotated[str, typer.Option(help="The eigenvalues of the mean covariance, in equal shares.")] = "1",
    equal_norms: Annotated[bool, typer.Option("--equal-norms", help="The points are rescaled to one norm.")] = False,
    matrix: Annotated[str, typer.Option(help="centred, plain or laplacian.")] = "centred",
    digits: Annotated[int, typer.Option(help="Significant digits.")] = 15,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Edge, thresholds, spike and alignment of kernel spectral clustering."""
    from ..core.parse import numbers
    from ..models.clustering.kernel import KernelClustering
    from ..numeric.digits import check_digits

    check_digits(digits)
    f = numbers(kernel, "kernel") if "," in kernel and "t" not in kernel.replace("sqrt", "") else kernel
    counts, levels = numbers(sizes, "sizes"), numbers(covariance, "covariance")
    model = KernelClustering(f, dimension, counts, mean_gap2, trace, square, levels, equal_norms, matrix)
    found = {
        "edge": model.edge(digits),
        "threshold_mean_gap2": model.threshold("mean_gap2", digits),
        "threshold_square": model.threshold("square", digits),
        "spike": model.spike(digits),
        "alignment": model.alignment(digits),
        "norm_spike": model.norm_spike(digits),
    }
    record = {name: str(value) for name, value in found.items() if value is not None}
    print(json.dumps(record) if as_json else "\n".join(f"{name:<21}{value}" for name, value in record.items()))
