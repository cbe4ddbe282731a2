"""Which columns are measurements, and which only name or classify the rows."""

import re

import numpy as np

from .options import NeedsOption, Sheet, shown

MISSING = re.compile(r"|[-+]?(nan|inf(inity)?)|n/?a|n\.a\.|<na>|null|none|missing|[-–—?.]+|#[a-z/0]+[!?]?", re.I)
_COMPLEX = re.compile(r"\(?([-+]?\d[\d.]{0,40}(e[-+]?\d+)? ?)?[-+] ?\d[\d.]{0,40}(e[-+]?\d+)?(i|j|im)\)?", re.I)
_ORNATE = re.compile(  # A number, perhaps with a unit, a bracket or another ornament. The first group keeps dates out.
    r"(?i)(?!\d+\.\d\d?\.\d)[<>~('\[]{0,2}[-+]?[$€£¥]? ?[-+]?\d[\d.,;|]{0,40}(e[-+]?\d+)?"
    r"( ?[%$€£¥]| [^\W\d]+| ?°.?|-)?[)\]]{0,2}"
)
IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?([fis]?id|identifier|uuid|barcode|zip|postcode)|id[\W_].*|unnamed: 0|#|idx|index|key|n[or]\.?"
    r"|(row|record|case|obs|sample|subject|patient|participant|serial)[\W_]?(id|no\.?|num|number|code)?)|.*[a-z]I[Dd]"
)
LABEL = re.compile(r"(true[\W_]?)?(label|class|target|cluster|group|category|truth|digit)s?", re.I)
_DATE = re.compile(r"(.*[\W_])?(date|datetime|timestamp|dob)([\W_].*)?", re.I)
_FEWEST_ROWS = 8  # Below this, whole numbers are distinct or consecutive by chance.


def text_role(sheet: Sheet, j: int, kept: bool) -> str:
    """What a column is that holds something other than numbers. If it is meant as numbers, the read stops."""
    cells, name = sheet.text(..., j), sheet.names.get(j, "")
    present = [cell for cell in cells if not MISSING.fullmatch(cell)]
    meant = sum(bool(_ORNATE.fullmatch(cell) or _COMPLEX.fullmatch(cell)) for cell in present)
    worded = 2 * meant < len(present) or IDENTIFIER.fullmatch(name) or not (name or any(cells))
    if kept or not worded or (sheet.values[:, j] % 1 > 0).any():
        raise bad_cell(sheet, j)
    return "text" if any(cells) else "empty"


def bad_cell(sheet: Sheet, j: int) -> NeedsOption:
    """The refusal of the first cell of column `j` that is no number."""
    i = int(np.isfinite(sheet.values[:, j]).argmin())
    cell, remedy = sheet.text(i, j)[0], f"Or give --drop {sheet.number(j)}."
    found = f"holds {shown(cell)}, which is {'complex' if _COMPLEX.fullmatch(cell) else 'not a number'}. Correct it."
    if MISSING.fullmatch(cell):
        found = (f"holds {shown(cell)}" if cell else "is empty") + f". Fill it in, or delete the {sheet.axes[0]}."
    elif re.fullmatch(r"[-+]?\d*[.,]\d+", cell):
        found = f"holds {shown(cell)}, but the other cells have another decimal mark. Correct it."
    elif not i and not sheet.names:
        remedy = f"If that {sheet.axes[0]} is the header, give --header."
    if np.isnan(sheet.values[i]).all() and (rest := " ".join(sheet.text(i, ...)).strip()) not in ("", cell):
        found, remedy = f"{found} That {sheet.axes[0]} has no numbers at all: {shown(rest)}.", ""
    return NeedsOption(f"{sheet.row(i)}, {sheet.column(j)} {found}", remedy)


def number_role(sheet: Sheet, j: int, whole: np.ndarray, by_values: bool) -> str | None:
    """What a column of numbers is, if it is no feature. `whole` marks the columns of whole numbers."""
    name, values = sheet.names.get(j, ""), sheet.values[:, j]
    if not whole[j] or _DATE.fullmatch(name):
        return "a date" if _DATE.fullmatch(name) else None
    n, distinct, low, high = len(values), len(np.unique(values)), values.min(), values.max()
    if IDENTIFIER.fullmatch(name) or (not j and not name and sheet.names and distinct == n):
        return "an identifier"
    if LABEL.fullmatch(name) or (name == "y" and distinct <= 10 and (sheet.values % 1 > 0).any()):
        return "a label"
    if not by_values or distinct < 3:
        return None
    if distinct == n >= _FEWEST_ROWS and high == low + n - 1:
        return "an identifier"
    # Codes have one length, and dates lie close together, whether they count days or read as 20240102.
    coded = (low >= 1e5 and len(str(int(low))) == len(str(int(high)))) or (low >= 1e4 and high / 1.2 < low)
    leads = n >= _FEWEST_ROWS and (np.isnan(sheet.values[0, :j]).all() or (j == 1 and whole[0] and low >= 1000))
    keyed = leads and (10 * distinct > 9 * n or (3 * distinct > n and (low >= 1000 or (np.diff(values) >= 0).all())))
    if (coded or keyed) and 2 * whole.sum() > len(whole) + 1:  # In a table of counts, only an outsize edge is suspect.
        outsize = np.mean(abs(sheet.values[:50, whole]) >= values.mean() / 10) <= 0.5
        coded = keyed = outsize and not 2 < j < len(whole) - 2
    if coded or keyed or (n >= _FEWEST_ROWS and abs(np.sign(np.diff(values)).sum()) == n - 1):
        remedy = f"Give --id {sheet.number(j)} if it is one, or --keep {sheet.number(j)} if it is a measurement."
        raise NeedsOption(f"{sheet.column(j)} holds whole numbers, as an identifier or a date would.", remedy)
    sheet.notes += [f"Used {sheet.column(j)}, which may be an identifier."] * int(distinct == n and whole.mean() < 0.5)
    return None
