"""The result of a sign-off, as a page, as text and as files."""

from dataclasses import dataclass

from ermlab import checks
from ermlab.reports import pages
from ermlab.reports.report import Report
from ermlab.reports.terminal import Printer
from ermlab.workflows.signoff import wording
from ermlab.workflows.signoff.records import SignOffRecord


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SignOff(SignOffRecord, Report):
    """The result of `sign_off`.

    All its upper bounds hold together with probability 1 − `delta`, and so do all lower ones. It
    prints as text, and shows as a page in a notebook. `save` writes certificate.html and
    certificate.json.

    Attributes
    ----------
    metrics : dict
        Each metric's `Certificate` for the first column of predictions, on all rows. A metric of
        each class has keys like "recall[cat]".
    findings : list of Finding
        What you should know about the table, and about how it was read.
    passed : bool or None
        Whether every requirement is certified and no finding is serious; None without any. An
        alarm makes it false.
    alarm : int or None
        With `time` and `max_risk`: the position from 0, in time order, of the row that raised an
        alarm. None if there is no alarm.
    alarms : list
        For each column that raised one: the `prediction`, and the row's `position`, `time` and
        `place` in the table.
    entries : list
        Every `certificate`, beside its `metric`, `prediction` column, `segment` and `decisions`.
    assumptions : list of str
        What the bounds rest on.
    seed : int
        Pass it as `random_state` to get the same result again.
    """

    def _print(self, printer: Printer) -> None:
        printer.say(self.title or wording.title(self), bold=True)
        if len(self.entries) > 1:
            printer.table(*wording.table(self))
        printer.say(*wording.claims(self))
        for finding in self.findings:
            printer.say(str(finding), bold=finding.is_serious)
        printer.say("Assumptions:", *(f"- {line}" for line in self.assumptions))
        printer.say(*wording.requirement_lines(self))
        printer.say(*wording.alarm_lines(self))
        if (decision := wording.decision(self)) is not None:
            printer.say(decision, bold=True)

    def _page(self, *, in_notebook: bool = False) -> bytes:
        from ermlab.workflows.signoff.drawing import (  # Only a page needs Matplotlib.
            bands,
            pictures,
        )

        values = {
            "result": self,
            "wording": wording,
            "limits": checks.PREDICTION_LIMITS,
            "pictures": list(pictures(self.figures, self.delta)),
            "bands": list(bands(self.over_time)),
        }
        return pages.render(
            "ermlab.workflows.signoff", "certificate.html", in_notebook=in_notebook, **values
        )

    def _files(self) -> dict[str, bytes]:
        return {"certificate.html": self._page(), "certificate.json": pages.as_json(self.to_dict())}
