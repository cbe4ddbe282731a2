"""``rmtsym diagnose``: labelled classes against the theory."""

import json
from typing import Annotated

import typer

from ..core.errors import InputError
from .arguments import AsJson, option
from .table_options import File, Seed, TableOptions, with_table_options


@with_table_options
def diagnose(
    file: File,
    label: Annotated[str, option("The column, by name or number, or the array, of the classes.", "COLUMN")],
    classes: Annotated[tuple[str, str] | None, option("Two classes to compare alone. Default: all.", "A B")] = None,
    only: Annotated[list[str] | None, option("A class to keep. Give it once for each.", "CLASS")] = None,
    ridge: Annotated[float, typer.Option(help="Of LDA, in units of the columns' mean variance.", metavar="G")] = 1.0,
    seed: Seed = 0,
    as_json: AsJson = False,
    *,
    options: TableOptions,
) -> None:
    """How far apart the classes are, and what error each method should get."""
    import numpy as np

    from ..data.diagnosis import diagnose as diagnosis
    from ..data.files.options import listing

    table = options.read(file, label)
    values, labels = table.values, np.asarray(table.labels)
    present = sorted(set(labels))
    if kept := [*(classes or ()), *(only or ())]:
        if absent := [name for name in kept if name not in present]:
            raise InputError(f"no row has the label {absent[0]!r}. The labels are {listing(present)}.")
        chosen = np.isin(labels, kept)
        values, labels = values[chosen], labels[chosen]
    elif len(present) > 2:
        try:
            diagnosis.classes_of(labels, len(labels))
        except InputError as fault:
            raise InputError(f"{fault}. Choose two with --classes A B, or more with --only for each.") from None
    result = diagnosis.diagnose(values, labels, ridge=ridge, seed=seed)
    if as_json:
        print(json.dumps({**result.as_dict(), "features": table.columns, "notes": table.notes}))
    else:
        print(table, result, sep="\n")
