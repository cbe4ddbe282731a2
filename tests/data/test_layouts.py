"""A known table, written in each ordinary layout, comes back whole or is refused with a remedy that works."""

import gzip
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import rmtsym as rs
from rmtsym.data.files import grids
from rmtsym.data.files.reader import read_numbers

RNG = np.random.default_rng(0)
VALUES = RNG.normal(size=(30, 4)).round(5)
EIGENVALUES = [9.5, 4.5, 2.5, 1.5, 1.25, 0.75, 0.5, 0.25]
NUMBERS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "rounded": lambda rng, shape: rng.normal(20, 9, shape).round(2),
    "any size": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-12, 12, shape),
    "counts": lambda rng, shape: rng.poisson(3, shape),
}
NAMES = {
    "words": lambda p: [f"v{j}" for j in range(p)],
    "from 0": lambda p: list(range(p)),
    "years": lambda p: [1990 + 10 * j for j in range(p)],
    "wavenumbers": lambda p: [4000 - 4 * j for j in range(p)],
}
KEYS = {
    "text": lambda rng, n: [f"S{i}" for i in range(n)],
    "counter": lambda rng, n: list(range(1, n + 1)),
    "codes": lambda rng, n: np.repeat(rng.integers(10**6, 10**7, n), 2)[:n].tolist(),
    "serial dates": lambda rng, n: (45352 + rng.integers(0, 20, n)).tolist(),
    "dates": lambda rng, n: [f"2024-01-{1 + i % 9:02}" for i in range(n)],
}


@pytest.fixture
def file(tmp_path):
    def write(contents, name="t.csv"):
        (tmp_path / name).write_text(contents, encoding="utf-8")
        return tmp_path / name

    return write


def lines(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


@settings(max_examples=200, suppress_health_check=list(HealthCheck))
@given(
    st.integers(0, 2**32), st.integers(10, 25), st.integers(2, 9), st.sampled_from(list(NUMBERS)),
    st.sampled_from([None, *NAMES]), st.sampled_from([None, *KEYS]), st.sampled_from(["id", "country", ""]),
    st.sampled_from([",", ", ", ";", "\t", "|", " ", "xlsx"]), st.sets(st.sampled_from("cqltnbT#")),
)  # fmt: skip
def test_a_table_comes_back_or_is_asked_about(file, seed, n, p, numbers, names, key, corner, delimiter, forms):
    """The forms are decimal commas, quotes, labels, a title, a note, blank lines, transposed, and a comment."""
    rng = np.random.default_rng(seed)
    values = NUMBERS[numbers](rng, (n, p))
    if names == "from 0" and numbers == "counts":  # Nothing tells these names from a sample.
        names = "words"
    rows = values.tolist()
    if "c" in forms and delimiter in (";", "\t", "|", " "):
        rows = [[str(value).replace(".", ",") for value in row] for row in rows]
    header = NAMES[names or "words"](p)
    if key:
        rows = [[name, *row] for name, row in zip(KEYS[key](rng, n), rows, strict=True)]
        header = [corner or "key" * (delimiter == " "), *header]
    if "l" in forms:
        rows, header = [[*row, "ab"[i % 2]] for i, row in enumerate(rows)], [*header, "kind"]
    rows = [header, *rows] if names else rows
    rows = list(zip(*rows, strict=True)) if "T" in forms else rows
    if "q" in forms and delimiter != "xlsx":
        rows = [[f'"{cell}"' for cell in row] for row in rows]
    rows = [row for row in rows for row in [row, *[[]] * ("b" in forms)]]
    titled = "t" in forms and (delimiter != " " or (names == "words" and "T" not in forms))
    rows = [["Results of the survey"], []] * titled + rows
    rows = rows + [[], ["Source: the laboratory"]] * ("n" in forms)
    if delimiter == "xlsx":
        book, path = openpyxl.Workbook(), file("", "t.xlsx")
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        path = file(
            "# exported on Monday, at noon, by the old machine in the lab\n\n" * ("#" in forms) + lines(rows, delimiter)
        )

    options = {"transpose": True} if "T" in forms else {}
    remedies = {
        "--header": {"header": bool(names)},
        "--decimal": {"decimal": "," if "c" in forms and delimiter != "," else "."},
    }
    first = 1 + ("T" in forms) * (2 * titled + 2 * ("#" in forms and delimiter != "xlsx"))
    for _ in range(8):
        try:
            table = rs.read_table(path, **options)
            break
        except rs.InputError as refusal:
            told = str(refusal)
            if key and (asked := re.search(rf"--id (\+?{first}) ", told)):
                options["identifier"] = asked[1]
            elif "--keep" in told:
                options["keep"] = [*options.get("keep", []), told.split("--keep ")[1].split()[0]]
            else:
                options |= next((new for word, new in remedies.items() if word in told), None) or pytest.fail(told)
    np.testing.assert_allclose(table.values, values, rtol=1e-15 * (delimiter == "xlsx"))


@pytest.mark.parametrize(
    "contents",
    [
        str(EIGENVALUES),
        str(EIGENVALUES).replace(" ", ""),
        np.array2string(np.array(EIGENVALUES), max_line_width=20),
        "[1] 9.50 4.50 2.50 1.50 1.25\n[6] 0.75 0.50 0.25\n",
        "#eigvals: " + " ".join(map(str, EIGENVALUES)),
        '"x"\n' + lines(([f'"{i}"', x] for i, x in enumerate(EIGENVALUES, 1)), " "),
        '"x"\n' + lines(([f'"{i}"', str(x).replace(".", ",")] for i, x in enumerate(EIGENVALUES, 1)), " "),
        '"","x"\n' + lines([f'"{i}"', x] for i, x in enumerate(EIGENVALUES, 1)),
        lines(enumerate(EIGENVALUES), "\t"),
        pd.Series(EIGENVALUES).to_csv(),
        lines([x] for x in EIGENVALUES).replace(".", ","),
        lines([[f"PC{j}" for j in range(8)], EIGENVALUES]),
    ],
)
def test_every_eigenvalue_is_read(file, contents):
    assert read_numbers(file(contents)).tolist() == EIGENVALUES


def test_a_first_value_of_0_is_kept(file):
    assert read_numbers(file("0\n" + lines([x] for x in EIGENVALUES))).tolist() == [0, *EIGENVALUES]


@pytest.mark.parametrize("cell", ["about 9.5", "9.5*", "[9.5", "<0.01", "NA", '""', "#N/A", "9.5+1j", "λ1 = 9.5"])
@pytest.mark.parametrize("place", [0, 3, 8])
@pytest.mark.parametrize("delimiter", ["\n", ","])
def test_a_damaged_eigenvalue_is_never_dropped(file, cell, place, delimiter):
    cells = list(map(str, EIGENVALUES))
    if (cell, place, delimiter) != ('""', 8, ","):  # That is a trailing delimiter.
        with pytest.raises(rs.InputError, match=f"(row|column) {place + 1}"):
            read_numbers(file(delimiter.join([*cells[:place], cell, *cells[place:]])))


def test_one_column_of_decimal_commas(file):
    path = file(lines([x] for x in EIGENVALUES).replace(".", ","))
    with pytest.raises(rs.InputError, match="one number or two"):
        rs.read_table(path)
    assert rs.read_table(path, decimal=",").values.ravel().tolist() == EIGENVALUES
    assert rs.read_table(path, delimiter=",").values.shape == read_numbers(path, matrix=True).shape == (8, 2)


MICE = [[f"Mouse {i}", *row] for i, row in enumerate(VALUES)]
HEAD = ["name", *"uvwx"]
REFUSED = {
    "row 5, column 2 ('u') is empty": lines([HEAD, *MICE[:3], [""] * 5, *MICE[3:]]),
    "row 32, column 2 ('u') is empty": lines([HEAD, *MICE, ["Mouse 30", *[""] * 4]]),
    "row 1, column 2 is empty": lines([["Mouse 30", *[""] * 4], *MICE]),
    "row 1, column 3 is empty": "1.5,2.5,,1\n" * 500 + "1.5,2.5,3.5,1\n" * 600,
    "row 501 has 3 cells": "1.5,2.5,\n" * 500 + "1.5,2.5,3.5\n" * 100,
    "3 rows from row 1 on hold names": lines([HEAD] * 3 + MICE),
    "GCT table": "#1.2\n30\t4\n" + lines([["Name", "Description", *"uvwx"], *(["g", *m] for m in MICE)], "\t"),
    "'(1+2j)', which is complex": "u,v\n" + "1.5,(1+2j)\n" * 9,
    "'1.5-2i', which is complex": "1.5-2i\n" * 9,
    "row 33, column 2 ('u') holds 'x'": lines([HEAD, ['"two\nlines"', *VALUES[0]], *MICE[1:], ["z", *"xxxx"], MICE[0]]),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_place(file, cause):
    with pytest.raises(rs.InputError) as refusal:
        rs.read_table(file(REFUSED[cause]))
    assert cause in str(refusal.value)


@pytest.mark.parametrize("header", ["sample,4000,3996,3992,3988", "#eigvals:,5.1,2.3,1.2,0.4", ",1990,2000,2005,2020"])
def test_a_header_of_numbers(file, header):
    np.testing.assert_array_equal(rs.read_table(file(header + "\n" + lines(MICE))).values, VALUES)


@pytest.mark.parametrize("header", ["drug,1,10,100,1000", "band,400.5,401.7,402.3,404.2"])
def test_numbers_beyond_the_data_are_asked_about(file, header):
    with pytest.raises(rs.InputError, match="--header or --no-header"):
        rs.read_table(file(header + "\n" + lines(["x" * (i + 1), *row] for i, row in enumerate(VALUES))))


@pytest.mark.parametrize("pattern", ["{} {}\t{} {}", "\t{},{},{},{}", "{},\t{},\t{},\t{}"])
def test_tabs_as_padding(file, pattern):
    np.testing.assert_array_equal(rs.read_table(file(lines([pattern.format(*row)] for row in VALUES))).values, VALUES)


def test_years_above_counts_are_asked_about(file):
    counts = RNG.integers(10**3, 10**7, (12, 4))
    path = file(lines([["country", 1990, 2000, 2010, 2020], *zip("ABCDEFGHIJKL", *counts.T, strict=True)]))
    with pytest.raises(rs.InputError, match="--header or --no-header"):
        rs.read_table(path)
    np.testing.assert_array_equal(rs.read_table(path, header=True).values, counts)


@pytest.mark.parametrize(("names", "start"), [(["date"], 45352), (["date"], 20240102), (["#FID", "IID"], 7)])
def test_dates_and_keys_with_repeats_are_set_aside(file, names, start):
    rows = [[*[start + i // 3] * len(names), *row] for i, row in enumerate(VALUES)]
    table = rs.read_table(file(lines([[*names, *"uvwx"], *rows], "\t")))
    np.testing.assert_array_equal(table.values, VALUES)
    assert sum(note.startswith("Set aside") for note in table.notes) == len(names)


def test_later_blocks_keep_their_numbers_and_text(file, monkeypatch):
    monkeypatch.setattr(grids, "_BLOCK", 1)
    values = RNG.normal(size=(1450, 2))
    path = file(lines([["id", "u", "v", "y"], *([f"{i:04}", *row, i % 2 + 0.5] for i, row in enumerate(values))]))
    table = rs.read_table(path, "y")
    np.testing.assert_array_equal(table.values, values)
    assert (table.identifiers["id"][-1], table.labels[-1], table.rows[-1]) == ("1449", "1.5", 1451)


def test_labels_settle_which_way_round_an_array_is(tmp_path):
    path, y = tmp_path / "t.mat", np.arange(30) % 2
    scipy.io.savemat(path, {"X": VALUES.T, "y": y})
    with pytest.raises(rs.InputError, match="--transpose if each column"):
        rs.read_table(path)
    for options in ({"label": "y"}, {"transpose": True}):
        np.testing.assert_array_equal(rs.read_table(path, **options).values, VALUES)
    assert rs.read_table(path, transpose=False).values.shape == (4, 30)
    np.savez(tmp_path / "square.npz", X=VALUES[:4], y=y[:4])
    with pytest.raises(rs.InputError, match="--transpose"):
        rs.read_table(tmp_path / "square.npz", "y")


def test_gene_tables(file):
    samples, kinds = [f"s{i}" for i in range(30)], ["a", "b"] * 15
    genes = [[f"gene{j}", *row] for j, row in enumerate(VALUES.T)]
    table = rs.read_table(file(lines([["gene", *samples], ["kind", *kinds], *genes])), "kind")
    np.testing.assert_array_equal(table.values, VALUES)
    assert (table.labels.tolist(), table.identifiers["gene"], table.columns[0]) == (kinds, samples, "gene0")
    described = [["Name", "Description", *samples], *([gene[0], "a gene", *gene[1:]] for gene in genes)]
    for contents in ("#1.2\n4\t30\n" + lines(described, "\t"), lines([samples, *genes], " ")):
        np.testing.assert_array_equal(rs.read_table(file(contents), transpose=True).values, VALUES)


def test_a_formatted_cell_far_below_the_table(tmp_path):
    book = openpyxl.Workbook()
    for row in VALUES.tolist():
        book.active.append(row)
    book.active.cell(1_048_576, 20).number_format = "0.00"
    book.save(tmp_path / "t.xlsx")
    np.testing.assert_array_equal(rs.read_table(tmp_path / "t.xlsx").values, VALUES)


def test_objects_beside_the_array_are_left_alone(tmp_path):
    np.savez(tmp_path / "t.npz", X=VALUES, about=np.array({"by": "me"}))
    table = rs.read_table(tmp_path / "t.npz")
    np.testing.assert_array_equal(table.values, VALUES)
    assert "set aside 'about'" in table.notes[0]


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_idx_files(tmp_path, suffix):
    images, digits = RNG.integers(0, 256, (5, 2, 3), np.uint8), np.arange(5, dtype=np.uint8)
    for name, array in (("t-images-idx3-ubyte", images), ("t-labels-idx1-ubyte", digits)):
        contents = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()
        (tmp_path / (name + suffix)).write_bytes(gzip.compress(contents) if suffix else contents)
    path = tmp_path / f"t-images-idx3-ubyte{suffix}"
    table = rs.read_table(path, "labels")
    np.testing.assert_array_equal(table.values, images.reshape(5, 6))
    assert table.labels.tolist() == list("01234")
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(rs.InputError, match="damaged"):
        rs.read_table(path)


@pytest.mark.parametrize(
    ("early", "late", "value"), [("1,5", "1.234", 1234), ("1.5", "1,234", 1234), ("1", "2,5", 2.5)]
)
def test_late_rows_have_the_decimal_mark_of_early_ones(file, early, late, value):
    path = file("u;v\n" + f"{early};{early}\n" * 3000 + f"{late};{early}\n")
    assert rs.read_table(path).values[-1, 0] == value


@pytest.mark.parametrize("late", ["inf", "nan", "1e999", "True", "1_0", "", "1,5"])
def test_a_late_fault_is_found(file, late):
    with pytest.raises(rs.InputError, match="row 3002, column 2"):
        rs.read_table(file("u;v\n" + "1.5;2.5\n" * 3000 + f"1.5;{late}\n1.5;2.5\n"))


def test_a_label_that_is_spelled_otherwise_once(file):
    with pytest.raises(rs.InputError, match="only row 3 spells its label 'Treated'"):
        rs.read_table(file("u,kind\n1.5,treated\n2.5,Treated\n3.5,treated\n"), "kind")
