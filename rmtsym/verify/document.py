"""The steps, claims, tables and figures of one result, and the methods that add them one by one."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, get_args

import sympy as sp

from ..core.errors import InputError
from ..core.limit_of import as_result
from ..core.named import defined
from ..core.results import Part, Result
from ..core.solution import DEFINITION, Solution, solution_steps
from ..core.steps import Label, Step
from .claims import Claim, Exact, Identity, Limiting, Point, Rate, claims_table
from .content import Block, Clause, Fault, Figure, Finding, Heading, Paragraph, RateRow, Table
from .definitions import definitions
from .proposition import cited, conclusion
from .recording import record

AnyClaim = TypeVar("AnyClaim", bound=Claim)
Function = TypeVar("Function", bound=Callable[..., Any])
Observe = str | Callable[..., Any] | None

_NOWHERE: Point = {}


class Document(Result):
    """What a `Derivation` holds. The automatic checks in `checks` write to it through these methods."""

    def __init__(
        self, name: str, title: str | None = None, *, source: str = "", section: str = "", cost: float = 1
    ) -> None:
        self.name = _checked_name(name, "a derivation")
        self.title = title or name
        self.source, self.section, self.cost = source, section, cost
        self.blocks: list[Block] = []
        self.names: dict[str, Block] = {}
        self.claims: list[Claim] = []
        self.errata: list[Finding] = []
        self.coverage: list[Finding] = []
        self.rate_rows: list[RateRow] = []
        self.remarks: list[Finding] = []
        self.clauses: list[Clause] = []
        # The results of engines and of `derive`, from which a proposition is drafted if there are no clauses.
        self.conclusions: list[Step] = []
        self.by_hand: list[Step] = []
        # The arrays that the sentences of the checks name, by path.
        self.inputs: dict[str, bytes] = {}
        record(self)

    def __repr__(self) -> str:
        return f"Derivation({self.name!r}, {len(self.blocks)} blocks, {len(self.claims)} claims)"

    def parts(self) -> Iterable[Part]:
        """The steps and the claims. Tables and figures are named, and are computed only for a report."""
        yield self.title
        for block in self.blocks:
            if isinstance(block, Table | Figure):
                yield type(block.caption)(f"[{type(block).__name__.lower()}] {block.caption}")
            else:
                yield block if isinstance(block, Step) else block.text
        if self.claims:
            yield claims_table(self.claims)

    @property
    def place(self) -> tuple[Any, ...]:
        """Its order in a report: by source and section, and those with no source last."""
        return not self.source, self.source, [int(part) for part in re.findall(r"\d+", self.section)], self.name

    def heading(self, text: str) -> None:
        self.blocks.append(Heading(text))

    def text(self, text: str) -> None:
        """A paragraph of commentary."""
        self.blocks.append(Paragraph(text))

    def assume(self, text: str, *formulas: sp.Basic, name: str | None = None) -> None:
        """A definition, a modelling step or a cited theorem: anything that is typed in."""
        self.show(Step("assumed", text, formulas), name=name)

    def derive(self, text: str, *formulas: sp.Basic, name: str | None = None) -> None:
        """Formulas that were computed from earlier ones."""
        self.state_laws(defined(sp.Tuple(*(formula for formula in formulas if isinstance(formula, sp.Basic)))))
        self.show(step := Step("derived", text, formulas), name=name)
        self.by_hand += [step] if formulas else []

    def proposition(self, text: str, *cites: str) -> None:
        """Add a clause to the proposition that opens the section: conditions in words, and then what it `cites`.

        That is the name of a step or of a claim, or the left side of an equation as Python prints it. Of several with
        one left side, the latest so far is meant. So no formula is typed again, and each keeps the label of its step.
        """
        self.clauses.append(cited(text, cites, self))

    def show(self, result: Any, *, name: str | None = None) -> None:
        """A step, several steps, or the steps of an engine's result. A paper can cite the last formulas by `name`."""
        result = as_result(result)
        self.state_laws(getattr(result, "sources", ()))
        steps = getattr(result, "steps", result)
        if isinstance(result, sp.Expr | tuple | list) and not hasattr(result, "steps"):
            formulas = [result] if isinstance(result, sp.Expr) else list(result)
            if defining := solution_steps(formulas):
                others = [formula for formula in formulas if not isinstance(formula, Solution)]
                steps = [*defining, *([Step("assumed", "Consider", others)] if others else [])]
        steps = list(steps) if isinstance(steps, Iterable) else [steps]
        if not all(isinstance(step, Step) for step in steps):
            raise InputError(f"show() takes steps or a result that has them, not {type(result).__name__}: use derive()")
        for formula in (formula for step in steps for formula in step.formulas):
            if isinstance(formula, str):
                raise InputError(f"a formula is a SymPy expression, not the text {formula!r}")
        # The equation of a solution is shown once, before the first formula that holds it.
        equations = solution_steps([formula for step in steps for formula in step.formulas])
        self.blocks += [step for step in equations if step not in self.blocks]
        self.blocks += [step for step in steps if not (step.text == DEFINITION and step in self.blocks)]
        self._name(name, [step for step in steps if step.formulas])
        self.conclusions += conclusion(steps) if hasattr(result, "steps") and not hasattr(result, "minimal") else []

    def state_laws(self, exprs: Iterable[sp.Basic]) -> None:
        """Define the random and the named parts of `exprs`, unless an earlier step does."""
        self.blocks += definitions(exprs, [block for block in self.blocks if isinstance(block, Step)])

    def table(
        self,
        caption: str,
        header: Sequence[Any],
        label: Label = "evaluated",
        *,
        name: str | None = None,
        appendix: bool = False,
    ) -> Callable[[Function], Function]:
        """Decorates a function that yields rows. A cell is text, `Prose`, a number or a SymPy expression.

        With `appendix` the table stands above the table of claims, as one of their inputs should.
        """

        def add(rows: Function) -> Function:
            self.blocks.append(Table(caption, header, rows, label, appendix))
            self._name(name, self.blocks)
            return rows

        return add

    def figure(self, name: str, caption: str, height: float = 2.8) -> Callable[[Function], Function]:
        """Decorates a function that draws on ``figure``, which is as wide as the text and `height` inches high."""
        if any(isinstance(block, Figure) and block.name == name for block in self.blocks):
            raise InputError(f"{self.name} has two figures named {name!r}")

        def add(draw: Function) -> Function:
            self.blocks.append(Figure(_checked_name(name, "a figure"), caption, draw, height))
            return draw

        return add

    def identity(
        self,
        name: str,
        statement: str,
        sides: Callable[..., Any],
        *,
        at: Point = _NOWHERE,
        over: Point = _NOWHERE,
        tolerance: float | None = None,
        scale: float = 0.0,
    ) -> Identity:
        """Claim that the pair from `sides` is equal, or that it returns True.

        `tolerance` is for floats only, and is relative to the larger of each entry and `scale`. By default it is 1e-9
        for doubles, and takes in all but the last three digits of longer numbers.
        """
        return self._add(
            Identity,
            name,
            statement,
            sides=sides,
            at=at,
            over=over,
            scale=scale,
            tolerance=1e-9 if tolerance is None else tolerance,
            fixed_tolerance=tolerance is not None,
        )

    def exact(
        self,
        name: str,
        statement: str,
        predict: Any,
        simulate: Callable[..., Any],
        *,
        observe: Observe = None,
        controls: Observe = None,
        at: Point = _NOWHERE,
        over: Point = _NOWHERE,
        tolerance: float = Exact.cap,
        scale: float = 0.0,
        approximate: bool = False,
        budget: int | None = None,
        cost: float = 1,
    ) -> Exact:
        """Claim that the mean of ``simulate(rng, ...)`` is `predict`, or within `tolerance` of it if `approximate`.

        The calls of `simulate` follow from its noise and its `cost`, unless `budget` caps them. `controls` reads
        from a draw, as `observe` does, quantities of mean 0 whose part in that noise is taken off.
        """
        return self._add(
            Exact,
            name,
            statement,
            predict=predict,
            simulate=simulate,
            observe=observe,
            controls=controls,
            at=at,
            over=over,
            tolerance=tolerance,
            scale=scale,
            approximate=approximate,
            budget=budget,
            cost=cost * self.cost,
        )

    def limit(
        self,
        name: str,
        statement: str,
        predict: Any,
        simulate: Callable[..., Any],
        *,
        observe: Observe = None,
        controls: Observe = None,
        sizes: Sequence[int] = (32, 64, 128, 256),
        at: Point = _NOWHERE,
        over: Point = _NOWHERE,
        tolerance: float = Limiting.cap,
        scale: float = 0.0,
        approximate: bool = False,
        budget: int | None = None,
        cost: float = 1,
    ) -> Limiting:
        """Claim that the mean of ``simulate(rng, p, ...)`` tends to `predict`, which may itself depend on ``p``."""
        return self._add(
            Limiting,
            name,
            statement,
            predict=predict,
            simulate=simulate,
            observe=observe,
            controls=controls,
            sizes=sizes,
            at=at,
            over=over,
            tolerance=tolerance,
            scale=scale,
            approximate=approximate,
            budget=budget,
            cost=cost * self.cost,
        )

    def rate(
        self,
        name: str,
        statement: str,
        exponent: Any,
        formula: Any,
        *,
        rests_on: Sequence[Claim] = (),
        sizes: Sequence[int] = (2**48, 2**64, 2**80),
        at: Point = _NOWHERE,
        over: Point = _NOWHERE,
        tolerance: float = Rate.cap,
        approximate: bool = False,
    ) -> Rate:
        """Claim that the finite-p `formula` grows like ``p**exponent``, or vanishes if `exponent` is None.

        If `approximate`, its slope need only be within `tolerance` of the exponent, which admits a logarithm.
        """
        return self._add(
            Rate,
            name,
            statement,
            exponent=exponent,
            formula=formula,
            rests_on=rests_on,
            sizes=sizes,
            at=at,
            over=over,
            tolerance=tolerance,
            approximate=approximate,
        )

    def erratum(
        self,
        label: str,
        text: str,
        corrected: Claim | None = None,
        *,
        place: str = "",
        kind: Fault = "error",
        **printed: Any,
    ) -> Claim | None:
        """Record a correction at `place` in the source: an "error" as printed, or a missing "condition".

        `printed` says how the printed form differs from `corrected`, and must be refuted.
        """
        if kind not in get_args(Fault):
            raise InputError(f'erratum {label}: kind is "error" or "condition", not {kind!r}')
        claim, ids = None, []
        if corrected is not None:
            if not printed or not printed.keys() <= corrected.printed_fields:
                allowed = ", ".join(sorted(corrected.printed_fields))
                raise InputError(f"erratum {label}: give the printed form by changing one or more of {allowed}")
            identifier = f"{corrected.id}.{_checked_name(label, 'an erratum')}"
            ids = [identifier, *self._ids([corrected])]
            statement = f"The form as printed (erratum {label})."
            claim = self._keep(replace(corrected, id=identifier, statement=statement, expected="refuted", **printed))
            self.claims.insert(self.claims.index(corrected) + 1, self.claims.pop())
        elif printed:
            raise InputError(f"erratum {label}: a printed form needs the corrected claim beside it")
        self.errata.append(Finding(label, text, place, kind, ids))
        return claim

    def remark(self, label: str, text: str, *claims: Claim, place: str = "") -> None:
        """Record a finding that adds to the source at `place`, and corrects nothing in it."""
        self.remarks.append(Finding(label, text, place, "remark", self._ids(claims)))

    def covers(self, item: str, *claims: Claim, note: str = "") -> None:
        """A row of the coverage table: an equation, theorem, remark, figure or table of the source."""
        self.coverage.append(Finding(item, note, "", "coverage", self._ids(claims)))

    def rate_row(self, method: str, rates: Any, printed: Mapping[str, Any] = _NOWHERE, note: str = "") -> None:
        """A row of the table of minimal rates, from the result of `rs.rates` or from a mapping like its ``minimal``."""
        derived = rates if isinstance(rates, Mapping) else rates.minimal
        self.rate_rows.append(RateRow(method, derived, printed, note, None if derived is rates else rates))

    def _name(self, name: str | None, blocks: Sequence[Block]) -> None:
        if name is None:
            return
        if name in self.names:
            raise InputError(f"{self.name} has two steps or tables named {name!r}")
        if not blocks:
            raise InputError(f"the step named {name!r} has no formula")
        self.names[name] = blocks[-1]

    def _ids(self, claims: Sequence[Claim]) -> list[str]:
        if foreign := [claim for claim in claims if claim not in self.claims]:
            raise InputError(f"{foreign[0]!r} is not a claim of {self.name}: give one that its own methods returned")
        return [claim.id for claim in claims]

    def _add(self, kind: type[AnyClaim], name: str, statement: str, **fields: Any) -> AnyClaim:
        return self._keep(kind(id=f"{self.name}.{_checked_name(name, 'a claim')}", statement=statement, **fields))

    def _keep(self, claim: AnyClaim) -> AnyClaim:
        if any(other.id == claim.id for other in self.claims):
            raise InputError(f"there are two claims named {claim.id}")
        self.claims.append(claim)
        record(self)
        return claim


def _checked_name(name: str, what: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[^\x00-\x1f]{1,100}", name):
        raise InputError(f"the name of {what} is one line of 1 to 100 characters, not {name!r}")
    return name
