"""``rmtsym cluster``: robust spectral clustering of a data file."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .arguments import AsJson, option
from .table_options import File, Seed, TableOptions, with_table_options

if TYPE_CHECKING:
    from ..data.clustering import RobustSpectralClustering
    from ..data.files.reader import DataTable


@with_table_options
def cluster(
    file: File,
    clusters: Annotated[int, typer.Option("-k", "--clusters", help="The number of clusters.", min=2, metavar="K")],
    out: Annotated[Path | None, option("Write each row's cluster to this CSV or TSV file.", "FILE")] = None,
    plot: Annotated[Path | None, option("Draw the spectrum and the clusters: PDF, PNG or SVG.", "FILE")] = None,
    label: Annotated[str | None, option("A column of known classes, only to score the clusters by.", "COLUMN")] = None,
    method: Annotated[str, typer.Option(help="mixture, or the paper's two-step.", metavar="NAME")] = "mixture",
    shrinkage: Annotated[str, option("For two-step: the share of the identity, which allows p > n.", "R")] = "0",
    seed: Seed = 0,
    as_json: AsJson = False,
    *,
    options: TableOptions,
) -> None:
    """Cluster the rows of a file whose noise may be heavy-tailed, and say whether the clusters are real."""
    from ..data.clustering import RobustSpectralClustering, matched_accuracy
    from ..data.files.writer import SEPARATORS, check_destination, write_table

    for path, suffixes in ((out, tuple(SEPARATORS)), (plot, (".pdf", ".png", ".svg"))):
        if path is not None:
            check_destination(path, suffixes, file)
    table = options.read(file, label)
    model = RobustSpectralClustering(clusters, method=method, shrinkage=shrinkage, random_state=seed).fit(table.values)
    accuracy = None if table.labels is None else matched_accuracy(model.labels_, table.labels)
    if out is not None:
        write_table(out, _columns(table, model))
    if plot is not None:
        from ..report.cluster_plot import cluster_plot

        plot.write_bytes(cluster_plot(model, plot.suffix.lower()[1:]))
    if as_json:
        print(json.dumps(_record(table, model, accuracy)))
        return
    print(table, *model.findings(), sep="\n")
    if accuracy is not None:
        print(f"Accuracy against the given labels: {accuracy:.1%}.")
    if out is None:
        more = " ... (all of them with --out or --json)" if len(model.labels_) > 200 else ""
        print("Labels:", " ".join(map(str, model.labels_[:200])) + more)


def _columns(table: "DataTable", model: "RobustSpectralClustering") -> list[tuple[str, list[Any]]]:
    """The input's identifiers, then the results. If none tells the rows apart, their numbers in the file do."""
    results = {"cluster": model.labels_, "probability": model.probabilities_.max(axis=1).round(4)}
    if all(len(set(column)) < len(column) for column in table.identifiers.values()):
        results = {"row": table.rows, **results}
    suffix = " (rmtsym)" if set(results) & set(table.identifiers) else ""
    return [*table.identifiers.items(), *((name + suffix, column.tolist()) for name, column in results.items())]


def _record(table: "DataTable", model: "RobustSpectralClustering", accuracy: float | None) -> dict[str, Any]:
    return {
        "labels": model.labels_.tolist(),
        "structure_found": model.structure_found_,
        "evidence": model.evidence_,
        "expected_accuracy": model.expected_accuracy_,
        "accuracy_withheld": model.accuracy_withheld_,
        "accuracy": accuracy,
        "alpha": model.alpha_,
        "strengths": [value if math.isfinite(value) else "inf" for value in model.strengths_.tolist()],
        "standardized": model.standardized_,
        "identifiers": table.identifiers,
        "features": table.columns,
        "notes": table.notes,
    }
