"""One derivation, checked and typeset. A `Section` is plain data, so a worker can send it back."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..core.latex import latex
from ..core.steps import Step
from ..core.text import to_plain
from ..core.threads import one_thread
from ..verify.claims import arguments
from ..verify.content import Figure, Heading, Table
from ..verify.derivation import Derivation
from ..verify.results import ClaimResult
from ..verify.runner import Progress, check_claims, part
from ..verify.settings import Settings
from ..verify.targets import Target
from ..verify.user_code import explained
from .figures import rendered
from .rate_table import RateLine, lines_of
from .references import formula_file, table_labels
from .regions import Regions, has_regions, regions_of
from .tables import typeset_table
from .templating import Markup, key, render
from .typeset import plain_cell


@dataclass(frozen=True)
class Finding:
    """An erratum, a remark or a row of the coverage table, with the verdicts that it rests on."""

    label: str
    text: str
    results: Sequence[ClaimResult]
    place: str = ""
    kind: str = ""

    def record(self) -> dict[str, Any]:
        texts = {"label": self.label, "text": to_plain(self.text), "place": to_plain(self.place), "kind": self.kind}
        return texts | {"claims": [result.id for result in self.results]}


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    source: str
    place: tuple[Any, ...]
    files: dict[str, bytes]
    results: Sequence[ClaimResult]
    errata: Sequence[Finding]
    remarks: Sequence[Finding]
    coverage: Sequence[Finding]
    rates: Sequence[RateLine]
    regions: Sequence[tuple[str, Regions]]
    record: dict[str, Any]

    @property
    def labels(self) -> Counter[str]:
        """How many steps carry each label."""
        return Counter(step["label"] for step in self.record["steps"])


def sections_of(target: Target, settings: Settings, progress: Progress) -> list[Section]:
    with target.loaded(settings.data) as derivations:
        return [_section(derivation, target, settings, progress) for derivation in derivations]


def _section(d: Derivation, target: Target, settings: Settings, progress: Progress) -> Section:
    results = check_claims(d, target, settings, part(progress, 0.1, 0.8))
    verdicts = dict(zip(d.claims, results, strict=True))
    errata = [
        Finding(e.label, e.text, [verdicts[c] for c in (e.printed, e.corrected) if c], e.place, e.kind)
        for e in d.errata
    ]
    remarks = [Finding(r.label, r.text, [verdicts[c] for c in r.claims], r.place, "remark") for r in d.remarks]
    for findings in errata, remarks:
        findings.sort(key=lambda finding: re.sub(r"\d+", lambda number: number[0].zfill(9), finding.label))
    coverage = [Finding(row.item, row.note, [verdicts[claim] for claim in row.claims]) for row in d.coverage]

    name = _file_name(d.name)
    files: dict[str, bytes] = {}
    body: list[Markup] = []
    tables: list[dict[str, Any]] = []
    for index, block in enumerate(d.blocks):
        progress(f"{d.name}: tables and figures", 0.8 + 0.2 * index / len(d.blocks))
        rng = np.random.default_rng(settings.seed)
        with explained(target.word), one_thread():
            if isinstance(block, Table):
                rows = [list(row) for row in _called(block.rows, rng)]
                labels = table_labels(d, block, name)
                body.append(typeset_table(block, rows, *labels))
                files |= {f"tables/{label}.tex": body[-1].encode() for label in labels}
                cells = [[plain_cell(value) for value in row] for row in (block.header, *rows)]
                tables.append({"caption": to_plain(block.caption), "header": cells[0], "rows": cells[1:]})
            elif isinstance(block, Figure):
                label = f"{name}--{_file_name(block.name)}"
                path = f"figures/{label}.pdf"
                files[path] = rendered(partial(_called, block.draw, rng), block.height)
                body.append(render("figure.tex", path=Markup(path), name=Markup(label), caption=block.caption))
            elif isinstance(block, Step):
                body.append(render("step.tex", step=block))
            else:
                body.append(render("heading.tex" if isinstance(block, Heading) else "paragraph.tex", text=block.text))
    text = render("section.tex", derivation=d, body=body, results=results)
    files[f"sections/{name}.tex"] = text.encode()

    steps = [block for block in d.blocks if isinstance(block, Step)]
    files |= formula_file(d, name)
    record = {
        "name": d.name,
        "title": to_plain(d.title),
        "steps": [{"label": s.label, "text": to_plain(s.text), "latex": list(map(latex, s.formulas))} for s in steps],
        "tables": tables,
        "errata": [erratum.record() for erratum in errata],
        "remarks": [remark.record() for remark in remarks],
    }
    regions = [(row.method, regions_of(row.result)) for row in d.rate_rows if has_regions(row.result)]
    return Section(
        d.name, d.title, d.source, d.place, files, results, errata, remarks, coverage, lines_of(d), regions, record
    )


def _file_name(name: str) -> str:
    return key(name).replace(".", "-")


def _called(function: Callable[..., Any], rng: np.random.Generator, *figure: object) -> Any:
    return function(*figure, **arguments(function, {"rng": rng}))
