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
from ..verify.content import Figure, Finding, Heading, Paragraph, Table
from ..verify.derivation import Derivation
from ..verify.inputs import input_files
from ..verify.proposition import drafted, glossary, opening, steps_of
from ..verify.results import ClaimResult
from ..verify.runner import Progress, check_claims, part
from ..verify.settings import Settings
from ..verify.targets import Target
from ..verify.user_code import explained
from . import summary
from .figures import rendered
from .rate_table import QUANTITIES, RateLine, lines_of, stated_rates
from .references import formula_file, table_labels
from .regions import Regions, has_regions, regions_of
from .repeats import displays, run_together
from .tables import typeset_table
from .templating import Markup, key, render
from .typeset import plain_cell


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

    def results_of(self, finding: Finding) -> list[ClaimResult]:
        return [result for claim in finding.claims for result in self.results if result.id == claim]


def sections_of(target: Target, settings: Settings, progress: Progress) -> list[Section]:
    with target.loaded(settings.data) as derivations:
        return [_section(derivation, target, settings, progress) for derivation in derivations]


def _section(d: Derivation, target: Target, settings: Settings, progress: Progress) -> Section:
    results = check_claims(d, target, settings, part(progress, 0.1, 0.8))
    name = _file_name(d.name)
    files: dict[str, bytes] = {}
    body: list[Markup] = []
    inputs: list[Markup] = []
    figures: list[tuple[Markup, Markup]] = []
    tables: list[dict[str, Any]] = []
    moved = [] if d.clauses else opening(d.blocks)
    parts: list[Any] = list(d.clauses or drafted(d))
    stated = [formula for step in steps_of(parts) for formula in step.formulas]
    place = f"rmt:proposition:{key(d.name)}"
    blocks = run_together(block for block in d.blocks if not any(block is other for other in moved))
    for index, block in enumerate(blocks):
        progress(f"{d.name}: tables and figures", 0.8 + 0.2 * index / len(blocks))
        rng = np.random.default_rng(settings.seed)
        with explained(target.word), one_thread():
            if isinstance(block, Table):
                rows = [list(row) for row in _called(block.rows, rng)]
                labels = table_labels(d, block, name)
                source = typeset_table(block, rows, *labels)
                (inputs if block.appendix and results else body).append(source)
                files |= {f"tables/{label}.tex": source.encode() for label in labels}
                cells = [[plain_cell(value) for value in row] for row in (block.header, *rows)]
                tables.append({"caption": to_plain(block.caption), "header": cells[0], "rows": cells[1:]})
            elif isinstance(block, Figure):
                figures.append(_figure(f"{name}--{_file_name(block.name)}", block, rng, files))
                body += [figures[0][1]] if len(figures) == 1 else []
            elif isinstance(block, Step):
                body.append(render("step.tex", step=block, formulas=displays(block, stated, place)))
            else:
                body.append(render("heading.tex" if isinstance(block, Heading) else "paragraph.tex", text=block.text))
    if not figures and (claims := summary.simulated(results)):
        gaps = summary.figure_of(claims, rf"\S\ref{{rmt:{key(d.name)}}}")
        body.append(_figure(f"{name}--gaps", gaps, np.random.default_rng(), files)[1])
    further = dict(figures[1:])
    details = render("details.tex", derivation=d, results=results, floats=[*further.values(), *inputs])
    text = render(
        "section.tex",
        derivation=d,
        proposition=_proposition(d, moved, parts, results),
        verdicts=results and summary.verdict_line(results),
        body=body,
        further=list(further),
        details=details,
    )
    files[f"sections/{name}.tex"] = text.encode()
    if results or further:
        files[f"appendix/{name}.tex"] = render("appendix.tex", derivation=d, details=details).encode()
    files |= d.inputs | input_files(value for claim in d.claims for value in claim.at.values())

    steps = [block for block in d.blocks if isinstance(block, Step)]
    files |= formula_file(d, name)
    record = {
        "name": d.name,
        "title": to_plain(d.title),
        "steps": [{"label": s.label, "text": to_plain(s.text), "latex": list(map(latex, s.formulas))} for s in steps],
        "tables": tables,
        "errata": _records(d.errata),
        "remarks": _records(d.remarks),
    }
    regions = [(row.method, regions_of(row.result)) for row in d.rate_rows if has_regions(row.result)]
    return Section(
        d.name,
        d.title,
        d.source,
        d.place,
        files,
        results,
        d.errata,
        d.remarks,
        d.coverage,
        lines_of(d),
        regions,
        record,
    )


def _figure(label: str, figure: Figure, rng: np.random.Generator, files: dict[str, bytes]) -> tuple[Markup, Markup]:
    """Adds the picture to `files`, and gives its label and the source that sets it."""
    path, name = Markup(f"figures/{label}.pdf"), Markup(label)
    files[path] = rendered(partial(_called, figure.draw, rng), figure.height)
    return name, render("figure.tex", path=path, name=name, caption=figure.caption)


def _proposition(
    d: Derivation, moved: Sequence[Paragraph | Step], parts: list[Any], results: Sequence[ClaimResult]
) -> str:
    """The one that `d` states, or else a draft from its opening blocks, which are `moved` there, and its results."""
    rates = stated_rates(d)
    if not rates and not d.clauses and not any(getattr(part, "claims", True) for part in parts) and not moved:
        return ""
    return render(
        "proposition.tex",
        derivation=d,
        moved=moved,
        parts=parts,
        symbols="" if d.clauses else glossary([*moved, *parts]),
        results={result.id: result for result in results},
        rates=rates,
        quantities=QUANTITIES,
        notes=[] if d.clauses else list(dict.fromkeys(row.note for row in d.rate_rows if row.note)),
        assumed=sum(isinstance(b, Step) and b.label == "assumed" and b not in moved for b in d.blocks),
    )


def _records(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    """In the order of their labels: A2 before A10."""
    ordered = sorted(findings, key=lambda finding: re.sub(r"\d+", lambda number: number[0].zfill(9), finding.label))
    return [vars(finding) | {"text": to_plain(finding.text), "place": to_plain(finding.place)} for finding in ordered]


def _file_name(name: str) -> str:
    return key(name).replace(".", "-")


def _called(function: Callable[..., Any], rng: np.random.Generator, *figure: object) -> Any:
    return function(*figure, **arguments(function, {"rng": rng}))
