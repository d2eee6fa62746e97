"""The result of an audit, as a page, as text and as files."""

from dataclasses import dataclass
from typing import Any

from ermlab import checks
from ermlab.reports import pages
from ermlab.reports.report import Report
from ermlab.reports.terminal import Printer
from ermlab.table_models.disclosure import TWIN_CONTAINS_TABLE
from ermlab.workflows.auditing import drawing, twin_wording, wording
from ermlab.workflows.auditing.records import AuditRecord
from ermlab.workflows.auditing.references import TITLES
from ermlab.workflows.signoff import wording as of_cards
from ermlab.workflows.signoff.drawing import bands


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Audit(AuditRecord, Report):
    """The result of `audit`.

    It prints as text, and shows as a page in a notebook. `save` writes report.html, report.json and
    the twins' networks, which contain the training table.

    Attributes
    ----------
    metrics : dict
        Each metric's `Certificate` for the audited model, on all held-out rows. With those of any
        segments, all upper bounds hold together with probability 1 − `delta`, as do all lower ones.
    findings : list of Finding
        What you should know about the test, the table, and how it was read.
    passed : bool or None
        Whether every requirement is certified and no finding is serious; None without any.
    verdict : record
        The scorecards `own` and `against`, the `comparisons` with ermlab's models, and each metric
        as measured in `training` and `cross_validated`.
    models : dict
        The table of all models by their keys in report.json, yours under "user": `train_loss`,
        `test_loss`, and the bounds `lower` and `upper`.
    data : record
        Which rows and columns were used, with the fields of `data` in report.json.
    assumptions : list of str
        What the bounds rest on.
    seed : int
        Pass it as `random_state` to get the same result again.
    """

    def to_dict(self) -> dict[str, Any]:
        """Return the command's JSON: everything but the figures and the networks' files."""
        return super().to_dict() | {"headline": wording.headline(self)}

    def _print(self, printer: Printer) -> None:
        data = self.data
        printer.say(f"Audit of {data.target} in {data.table}", bold=True)
        printer.say(
            f"The task is {data.task}.",
            f"{data.train_rows:,} training rows, {data.test_rows:,} held out, seed {self.seed}.",
            "",
        )
        printer.say(wording.headline(self), bold=True)
        printer.say(*(str(finding) for finding in self.findings if finding.is_serious), bold=True)
        printer.say(*wording.summary(self), *([wording.IN_DOUBT] if self.is_in_doubt else []))
        self._print_model(printer)
        self._print_twins(printer)
        opening, *notes = wording.on_checks(self)
        printer.say(f"{opening} {checks.LIMITS[0]}")
        printer.say(*(f"- {note}" for note in (*notes, *wording.other_notes(self))))
        printer.say("Assumptions:", *(f"- {line}" for line in self.verdict.assumptions))
        if (decision := of_cards.decision(self.verdict.gate)) is not None:
            printer.say("", *of_cards.requirement_lines(self.verdict.gate))
            printer.say(decision, bold=True)

    def _print_model(self, printer: Printer) -> None:
        verdict = self.verdict
        if verdict.backtest is not None:
            printer.say(wording.on_backtest(verdict.backtest))
        for card in verdict.cards:
            printer.table(*of_cards.table(card))
            printer.say(*of_cards.claims(card))
        printer.table(*wording.gap_table(verdict))
        if estimate := wording.on_cross_validation(verdict):
            printer.say(estimate, "")

    def _print_twins(self, printer: Printer) -> None:
        """Print the table of all models, if there are twins or training-only bounds in it."""
        if not (self.networks or self.training_only):
            return
        printer.say("Why a training error proves nothing", bold=True)
        if self.networks:
            printer.say(*twin_wording.paragraphs(self))
        printer.table(*twin_wording.error_table(self))
        if self.training_only:
            printer.say(twin_wording.on_training_only(self))
            rows = (
                [TITLES[name], *twin_wording.training_only_cells(self, name)]
                for name in self.training_only
            )
            printer.table(twin_wording.training_only_headers(self), rows)
        printer.say(twin_wording.guarantee(self), "")
        if self.networks:
            printer.say(TWIN_CONTAINS_TABLE, "")
        for name, check in self.networks.items():
            if not check.passed:
                warning = f"The network of {name} differs from it on some rows; see the page."
                printer.say(warning, bold=True)

    def _page(self, *, in_notebook: bool = False) -> bytes:
        return pages.render(
            "ermlab.workflows.auditing",
            "audit.html",
            in_notebook=in_notebook,
            audit=self,
            data=self.data,
            verdict=self.verdict,
            wording=wording,
            twin_wording=twin_wording,
            of_cards=of_cards,
            drawing=drawing,
            bands=bands([self.verdict.backtest.band] if self.verdict.backtest else []),
            titles=TITLES,
            disclosure=TWIN_CONTAINS_TABLE,
            limits=checks.LIMITS,
        )

    def _files(self) -> dict[str, bytes]:
        report = {"report.json": pages.as_json(self.to_dict()), "report.html": self._page()}
        return self.network_files | report
