"""``rmtsym diagnose``: two labelled classes against the theory."""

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
    classes: Annotated[tuple[str, str] | None, option("The two classes to compare, if there are more.", "A B")] = None,
    ridge: Annotated[float, typer.Option(help="Of LDA, in units of the columns' mean variance.", metavar="G")] = 1.0,
    seed: Seed = 0,
    as_json: AsJson = False,
    *,
    options: TableOptions,
) -> None:
    """How far apart two classes are, and what error each method should get."""
    import numpy as np

    from ..data.diagnosis import diagnose as diagnosis
    from ..data.files.options import listing

    table = options.read(file, label)
    values, labels = table.values, np.asarray(table.labels)
    present = sorted(set(labels))
    if classes is None and len(present) > 2:
        raise InputError(f"there are {len(present)} classes: {listing(present)}. Choose two with --classes A B.")
    if classes is not None:
        if absent := [name for name in classes if name not in present]:
            raise InputError(f"no row has the label {absent[0]!r}. The labels are {listing(present)}.")
        chosen = np.isin(labels, classes)
        values, labels = values[chosen], labels[chosen]
    result = diagnosis.diagnose(values, labels, ridge=ridge, seed=seed)
    if as_json:
        print(json.dumps({**result.as_dict(), "features": table.columns, "notes": table.notes}))
    else:
        print(table, result, sep="\n")
