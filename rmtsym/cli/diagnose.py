"""``rmtsym diagnose``: two labelled classes against the theory."""

import json
from typing import Annotated

import typer

from ..core.errors import InputError
from . import table_options as given


def diagnose(
    file: given.File,
    label: Annotated[
        str, typer.Option(help="The column, by name or number, or the array, of the classes.", metavar="COLUMN")
    ],
    classes: Annotated[
        tuple[str, str] | None, typer.Option(help="The two classes to compare, if there are more.", metavar="A B")
    ] = None,
    ridge: Annotated[float, typer.Option(help="Of LDA, in units of the columns' mean variance.", metavar="G")] = 1.0,
    seed: given.Seed = 0,
    as_json: given.Json = False,
    identifier: given.Identifier = None,
    drop: given.Drop = None,
    keep: given.Keep = None,
    header: given.Header = None,
    delimiter: given.Delimiter = None,
    decimal: given.Decimal = None,
    encoding: given.Encoding = "utf-8-sig",
    part: given.Part = None,
    transpose: given.Transpose = None,
) -> None:
    """How far apart two classes are, and what error each method should get."""
    import numpy as np

    from ..data.diagnosis import diagnose as diagnosis
    from ..data.files.options import listing
    from ..data.files.reader import read_table

    table = read_table(
        file,
        label,
        identifier=identifier,
        drop=drop or (),
        keep=keep or (),
        header=header,
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
        part=part,
        transpose=transpose,
    )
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
