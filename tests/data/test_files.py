import io
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import rmtsym as rs
from rmtsym.core.errors import InputError
from rmtsym.data.files import reader
from rmtsym.data.files.reader import read_numbers

VALUES = (np.random.default_rng(0).normal(size=(12, 3)) + np.array([0, 5, 1500])).round(4)
KINDS = ["a", "b"] * 6
FUZZ = settings(max_examples=250, deadline=None, database=None, suppress_health_check=list(HealthCheck))


def text(delimiter=",", header="u,v,w", before=None, after=None, cell=str, end="\n"):
    rows = [
        [*([before(i)] if before else []), *map(cell, row), *([after(i)] if after else [])]
        for i, row in enumerate(VALUES)
    ]
    lines = [header.split(",")] * bool(header) + rows
    return "".join(delimiter.join(map(str, line)) + end for line in lines)


def comma(value):
    return str(value).replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def from_contents(contents, name="t.csv", using=rs.read_table, **options):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return using(tmp_path / name, **options)

    return from_contents


SAME = {
    "clean": text(),
    "tabs": text("\t"),
    "spaces": text("   "),
    "semicolons and decimal commas": text(";", cell=comma),
    "quoted decimal commas": text(cell=lambda value: f'"{comma(value)}"'),
    "spaces and decimal commas": text(" ", cell=comma),
    "thousands": text(cell=lambda value: f'"{value:,}"'),
    "European thousands": text(";", cell=lambda value: f"{value:,}".translate({44: ".", 46: ","})),
    "typeset minus": text().replace("-", "\u2212"),
    "mark and CRLF": "\ufeff" + text(end="\r\n"),
    "mark and no header": "\ufeff" + text(header=""),
    "blank rows": "\n" + text(end="\n \n\n") + ",,\n,,\n",
    "trailing delimiters": text(end=",\n"),
    "title": "Survey of 2024,,\nSamples:,12\n\n" + text(),
    "title and no header": "Survey of 2024\n" + text(header=""),
    "note below": text() + "\nSource: the laboratory\n",
    "NumPy's header": "# u v w\n" + text(" ", header=""),
    "a data frame's numbers as names": text(header=",0,1,2", before=lambda i: 3 * i),
    "R's row names": text(before=lambda i: f'"{i + 1}"'),
    "named identifier": text(header="Patient ID,u,v,w", before=lambda i: 7919 * i % 101),
    "counter without a name": text(header="", before=lambda i: 1001 + i),
    "text identifier, no header": text(header="", before=lambda i: f"sample {i}"),
    "dates": text(";", header="day,u,v,w", before=lambda i: f"{i + 1:02}.03.2024", cell=comma),
    "text labels": text(header="u,v,w,kind", after=KINDS.__getitem__),
    "numeric labels": text(header="u,v,w,class", after=lambda i: i % 2),
}


@pytest.mark.parametrize("kind", SAME)
def test_files_as_people_save_them(read, kind):
    np.testing.assert_array_equal(read(SAME[kind]).values, VALUES)


REFUSED = {
    "row 3, column 2 ('v') is empty": text().replace(str(VALUES[1, 1]), ""),
    "row 3, column 2 ('v') holds '1_0', which is not": text().replace(str(VALUES[1, 1]), "1_0"),
    "row 3, column 2 ('v') holds '1e999'": text().replace(str(VALUES[1, 1]), "1e999"),
    "row 1, column 1 holds 'NA'": "NA,NA,NA\n" + text(header=""),
    "row 1, column 2 holds 'x'": "1.5,x,y\n" + text(header=""),
    "2 rows from row 1 on hold names or units": text().replace("w\n", "w\nmm,kg,s\n"),
    "no real numbers: row 13, column 1 holds '": text(cell=lambda value: f"{value} kg"),
    "row 14 has 4 cells": text() + "1,2,3,4\n",
    "row 14 is marked 'Total'": text(header="name,u,v,w", before=lambda i: f"s{i}") + "Total,1,2,3\n",
    "has 2 names": text(header="u,v"),
    "could be 1234 or 1.234": "u;v\n1,234;5,678\n2,345;7\n",
    "another decimal mark": "u;v\n1.5;2.5\n1,5;7\n",
    "--id 1 if it is one": text(header="who,u,v,w", before=lambda i: 7919 * i % 101),
    "--header or --no-header": "2001,2002,2003,2004\n" + "5,3,9,4\n" * 6,
    "quotation marks": text() + '"1,2,3\n',
    "give --encoding": text(header="µ,v,w").encode("cp1252"),
    "it is empty": "",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_cause(read, cause):
    with pytest.raises(InputError) as refusal:
        read(REFUSED[cause])
    assert cause in str(refusal.value)


def test_options_settle_what_was_refused(read):
    doubtful = REFUSED["--id 1 if it is one"]
    assert read(doubtful, identifier=1).columns == ["u", "v", "w"]
    assert read(doubtful, keep="who", drop=["V"]).columns == ["who", "u", "w"]
    assert read(REFUSED["could be 1234 or 1.234"], decimal=",").values[0, 0] == 1.234
    assert len(read(REFUSED["--header or --no-header"], header=False).values) == 7
    assert read(REFUSED["give --encoding"], encoding="cp1252").columns[0] == "µ"


def test_identifiers_and_labels_stay_as_written(read):
    table = read(
        "\n" + text(header="id,u,v,w,y", before=lambda i: f"{i:03}", after=lambda i: ["None", "1.0"][i % 2]), label="y"
    )
    assert table.identifiers["id"][:2] == ["000", "001"]
    assert table.labels[:2].tolist() == ["None", "1.0"]
    assert table.rows[0] == 3


def test_workbook(tmp_path):
    frame = pd.DataFrame(VALUES, columns=list("uvw")).assign(kind=KINDS)
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["Our data"]}).to_excel(book, sheet_name="notes", index=False)
        frame.to_excel(book, sheet_name="data", startrow=2, startcol=1)
    table = rs.read_table(tmp_path / "t.xlsx", "kind")
    np.testing.assert_array_equal(table.values, VALUES)
    assert table.labels.tolist() == KINDS


def test_arrays(tmp_path):
    y = np.arange(12.0) % 2
    np.save(tmp_path / "t.npy", np.column_stack([np.arange(12), VALUES, y]))
    np.savez(tmp_path / "t.npz", X=VALUES, y=y)
    scipy.io.savemat(tmp_path / "t.mat", {"X": scipy.sparse.csc_array(VALUES), "y": y, "kind": np.array(KINDS, object)})
    for name, label in (("t.npy", 5), ("t.npz", "y"), ("t.mat", "y")):
        table = rs.read_table(tmp_path / name, label)
        np.testing.assert_array_equal(table.values, VALUES)
        assert table.labels.tolist() == ["0", "1"] * 6
    assert rs.read_table(tmp_path / "t.mat", "kind").labels.tolist() == KINDS
    np.savez(tmp_path / "two.npz", train=VALUES, test=np.where(VALUES[4, 1] == VALUES, np.nan, VALUES))
    with pytest.raises(InputError, match="Choose one with --part"):
        rs.read_table(tmp_path / "two.npz")
    with pytest.raises(InputError, match="row 5, column 2 holds 'nan'"):
        rs.read_table(tmp_path / "two.npz", part="test")


def test_nothing_is_unpickled(read):
    buffer = io.BytesIO()
    np.save(buffer, np.array([{}], dtype=object))
    with pytest.raises(InputError, match="never loaded"):
        read(buffer.getvalue(), "t.npy")
    with pytest.raises(InputError, match=r"not a \.npz file"):
        read(pickle.dumps(VALUES), "t.npz")


def test_size_limits(read, monkeypatch):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(buffer, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    with pytest.raises(InputError, match="limit"):
        read(buffer.getvalue(), "t.npy")
    monkeypatch.setattr(reader, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="limit of 100 bytes"):
        read(text())


@pytest.mark.parametrize(
    "contents",
    ["tau\n{}", "{}", "[{list}]", "# textures\n{}", "tau\n{comma}", "{comma}", "{row}", "id,tau\n{numbered}"],
)
def test_samples_of_a_law(read, contents):
    cells = list(map(str, VALUES[:, 1]))
    numbered = "\n".join(f"{i},{cell}" for i, cell in enumerate(cells))
    filled = contents.format(
        "\n".join(cells), comma=comma("\n".join(cells)), row=" ".join(cells), numbered=numbered, list=", ".join(cells)
    )
    np.testing.assert_array_equal(read(filled, using=read_numbers), VALUES[:, 1])


@pytest.mark.parametrize("contents", ["1.5\nNA\n2.5\n", "1.5\n2.5\n3 kg\n", "tau\n1,500\n2,250\n", b"\xe9\n1\n2\n"])
def test_a_law_file_is_not_told_of_options_that_it_cannot_take(read, contents):
    with pytest.raises(InputError, match="--"):
        read(contents)
    with pytest.raises(InputError, match=r"row \d|UTF-8") as refusal:
        read(contents, using=read_numbers)
    assert "--" not in str(refusal.value)


def test_an_empty_column_without_a_name_is_noted(read):
    table = read(text(header="").replace(",", ",,"))
    np.testing.assert_array_equal(table.values, VALUES)
    assert table.notes[1:] == [f"Set aside column {j}: it is empty." for j in (2, 4)]


def result_or_refusal(read, *arguments, **options):
    try:
        table = read(*arguments, **options)
    except InputError as refusal:
        assert str(refusal).isprintable()
    else:
        assert table.values.shape == (len(table.rows), len(table.columns))
        assert table.values.size and np.isfinite(table.values).all()
        assert all(len(column) == len(table.rows) for column in table.identifiers.values())


CELLS = st.sampled_from(["1", "2", "0", "-3.5", "1,5", "1.234", "1e308", "-1e308", "", "NA", "id", "x", "#", '"', "²"])
COLUMNS = st.none() | st.sampled_from(["1", "2", "id", "x", "", "²"])


@FUZZ
@given(
    st.lists(st.lists(CELLS | st.text(max_size=3), max_size=5), max_size=12),
    st.sampled_from(",;\t "),
    st.fixed_dictionaries({"label": COLUMNS, "header": st.none() | st.booleans(), "keep": st.lists(st.just(1))}),
)
def test_any_text_gives_a_result_or_a_refusal(read, rows, delimiter, options):
    result_or_refusal(read, "\n".join(delimiter.join(row) for row in rows), **options)


def saved(suffix):
    buffer = io.BytesIO()
    {
        "csv": lambda: buffer.write(SAME["named identifier"].encode()),
        "npy": lambda: np.save(buffer, VALUES),
        "npz": lambda: np.savez_compressed(buffer, X=VALUES, y=KINDS),
        "mat": lambda: scipy.io.savemat(buffer, {"X": VALUES, "y": KINDS}),
        "xlsx": lambda: pd.DataFrame(VALUES).to_excel(buffer),
    }[suffix]()
    return buffer.getvalue()


SAVED = {suffix: saved(suffix) for suffix in ("csv", "npy", "npz", "xlsx")}


@FUZZ
@given(
    st.sampled_from(list(SAVED)),
    st.lists(st.tuples(st.integers(0, 6000), st.binary(min_size=1, max_size=2)), max_size=3),
)
def test_any_damage_gives_a_result_or_a_refusal(read, suffix, changes):
    contents = bytearray(SAVED[suffix])
    for place, new in changes:
        contents[place % len(contents) : place % len(contents) + 1] = new
    result_or_refusal(read, bytes(contents), f"t.{suffix}")


def test_a_mat_file_that_crashes_its_reader(read):
    contents = bytearray(saved("mat"))
    contents[176] = 20  # The type of the matrix's entries: there is no such type.
    with pytest.raises(InputError, match="damaged"):
        read(bytes(contents), "t.mat")


def test_an_archive_that_unpacks_past_the_limit(read, monkeypatch):
    monkeypatch.setattr("rmtsym.data.files.arrays.MAX_BYTES", 1000)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("X.npy", bytes(2000))
    with pytest.raises(InputError, match="unpacked"):
        read(buffer.getvalue(), "t.npz")
