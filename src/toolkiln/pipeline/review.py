"""Puts one attempt through every check."""

from collections.abc import Iterable
from itertools import islice
from typing import Literal

from toolkiln.pipeline import hints, joins
from toolkiln.pipeline.imports import with_imports
from toolkiln.pipeline.old_pandas import with_new_name
from toolkiln.pipeline.step import Step
from toolkiln.pipeline.tool_form import as_tool
from toolkiln.pipeline.work import Attempt
from toolkiln.prompts.rendering import as_data
from toolkiln.toolcode import SourceError
from toolkiln.toolcode.outline import Outline
from toolkiln.toolcode.policy import policy_problems
from toolkiln.toolcode.signature import read_parameters
from toolkiln.toolcode.syntax import parse
from toolkiln.tools.result import Outcome
from toolkiln.tools.tool import Check
from toolkiln.verify.checks import coverage, filters, honesty, method, old_habits, slips
from toolkiln.verify.checks.dates import misread_dates
from toolkiln.verify.checks.quantities import names_a_date
from toolkiln.verify.checks.senses import asks_for_chart
from toolkiln.verify.checks.subject import Subject
from toolkiln.verify.checks.undefined import undefined_statistics
from toolkiln.verify.expected import CHECK as EXPECTED_CHECK
from toolkiln.verify.expected import contains, expected_findings
from toolkiln.verify.facts import identical
from toolkiln.verify.finding import Finding

Severity = Literal["doubt", "error"]
_MOST_FINDINGS = 10  # Of one check.
_MOST_RENAMES = 6


def review(step: Step, attempt: Attempt) -> None:
    """Fills in the attempt's checks, findings and result."""
    attempt.checks, attempt.findings = [], []
    _Review(step, attempt).carry_out()


class _Review:
    def __init__(self, step: Step, attempt: Attempt) -> None:
        self.step = step
        self.attempt = attempt
        self.reading = step.reading
        self.by_model = attempt.purpose != "supplied"

    @property
    def outline(self) -> Outline:
        return Outline(self.attempt.code or "", self.step.profiles)

    def carry_out(self) -> None:
        if not self._source_is_sound():
            return
        outcome = self._trial()
        if outcome.result is None:
            self._explain(outcome)
            return
        self._record("trial run", "error", [], f"Ran on {outcome.result.rows_read} rows in the sandbox.")
        subject = Subject(self.outline, self.reading, outcome.result, outcome.observations)
        self.attempt.result, self.attempt.columns_used = outcome.result, subject.columns
        self.attempt.strayed = any(method.unasked_columns(subject))
        expected = self.step.request.expected
        vouched = expected is not None and contains(outcome.result, expected, self.reading)
        self._add(filters.CHECK, list(filters.wrong_filters(subject, vouched)))
        if lost := old_habits.lost_assignments(subject):
            self._record("assignments take effect", "error", lost)
        if misread := list(misread_dates(subject.outline, self.reading.question)):
            self._record("dates follow the file", "error", misread)
        self._record("result is not empty", "error", honesty.empty_answer(subject))
        if self.attempt.runs:
            scrambled = honesty.not_derived(subject, lambda: self.step.run(subject.outline.code, "scrambled"))
            self._record("result comes from the table", "error", scrambled)
        if self.attempt.runs:
            self._check_against_question(subject)

    def _edit(self, code: str, edits: list[str]) -> bool:
        """The one place where an attempt's code changes, so that no change goes unlisted."""
        self.attempt.code = code
        self.attempt.fixes += [edit for edit in edits if edit not in self.attempt.fixes]
        return bool(edits)

    def _trial(self) -> Outcome:
        for _ in range(_MOST_RENAMES):
            outcome = self.step.run(self.outline.code)
            if not (outcome.fault and self._edit(*with_new_name(self.outline, outcome.fault))):
                return outcome
        return self.step.run(self.outline.code)

    def _source_is_sound(self) -> bool:
        attempt, settings = self.attempt, self.step.services.settings
        if attempt.code is None:
            problem = (
                "The reply was cut off. Write shorter code." if attempt.cut_off else "The reply held no code."
            )
            return self._record(
                "syntax", "error", [f"{problem} Start with def run(df): and return the answer."]
            )
        try:
            parse(attempt.code)
            if self.by_model:
                self._edit(*as_tool(attempt.code, self.step.request.inputs.tables))
            self._edit(*with_imports(attempt.code))
        except SourceError as error:
            return self._record("syntax", "error", [str(error)])
        self._record("syntax", "error", [])
        if settings.sandbox.static_policy:
            self._record("import policy", "error", policy_problems(attempt.code, settings.sandbox))
        if self._record("signature", "error", self._signature_problems()) and settings.sandbox.static_policy:
            self._record("no swallowed exceptions", "error", honesty.swallowed_exceptions(self.outline))
        return not attempt.findings

    def _signature_problems(self) -> list[str]:
        request = self.step.request
        try:
            parameters = read_parameters(self.attempt.code or "", self.step.profiles)
        except SourceError as error:
            return [str(error)]
        taken = {parameter.name for parameter in parameters if parameter.type == "table"}
        problems = [
            f"run must take the table `{name}: pd.DataFrame`."
            for name in request.inputs.tables.keys() - taken
        ]
        for parameter in parameters:
            if not parameter.required or parameter.name in (*request.arguments, *request.inputs.tables):
                continue
            if parameter.type == "table":
                problems.append(f"run takes a table `{parameter.name}` that was not given in `tables`.")
            else:
                problems.append(
                    f"The parameter `{parameter.name}` needs a default value, taken from the question."
                )
        return problems

    def _explain(self, outcome: Outcome) -> None:
        assert outcome.fault is not None
        if hint := joins.join_hint(outcome.fault, self.outline):
            self._record("columns exist", "error", [hint])
            return
        name = self.attempt.unknown_column = hints.unknown_column(outcome.fault, self.outline, self.reading)
        if name is None:
            self._record("trial run", "error", [hints.fault_hint(outcome.fault)])
        else:
            self._record("columns exist", "error", [hints.column_hint(name, self.reading)])

    def _check_against_question(self, subject: Subject) -> None:
        reading, expected = self.reading, self.step.request.expected
        if (ignored := list(coverage.ignored_columns(subject))) or reading.named:
            self._record("uses the columns named", "doubt", ignored)
        if reading.values:
            self._record("uses the values named", "doubt", coverage.ignored_values(subject))
        if reading.numbers or names_a_date(subject):
            self._record("uses the numbers named", "doubt", coverage.ignored_numbers(subject))
        if asks_for_chart(reading):
            self._record("draws the chart", "doubt", coverage.missing_chart(subject))
        self._record("returns the names asked for", "doubt", coverage.missing_names(subject))
        unasked = method.unasked_columns(subject)
        self._record("calculates what was asked", "doubt", [*method.wrong_method(subject), *unasked])
        if undefined := undefined_statistics(subject.outline, subject.result):
            problem = f"{as_data(undefined[0])} is undefined (NaN)."
            advice = "If empty cells are the cause, use dropna() for that statistic alone."
            self._record("statistics are defined", "doubt", [f"{problem} {advice}"])
        if dropped := list(slips.lost_figures(subject)):
            self._record("conversions keep the values", "doubt", dropped)
        again = self.step.run(subject.outline.code).result
        steady = again is not None and identical(again, subject.result)
        unsteady = (
            "The result changes from run to run. Set random_state or a seed, and do not read the clock."
        )
        self._record("same result every run", "doubt", [] if steady else [unsteady])
        if steady and (missed := old_habits.missed_text_columns(subject, self.step.run)):
            self._record("type tests find text", "error", missed)
        if expected is not None:
            self._add(EXPECTED_CHECK, expected_findings(subject.result, expected, reading))

    def _record(self, check: str, severity: Severity, problems: Iterable[str], detail: str = "") -> bool:
        texts = dict.fromkeys(islice(problems, _MOST_FINDINGS))
        found = [Finding(check=check, severity=severity, message=text) for text in texts]
        return self._add(check, found, detail)

    def _add(self, check: str, findings: list[Finding], detail: str = "") -> bool:
        self.attempt.findings += findings
        said = " ".join(finding.message for finding in findings)
        self.attempt.checks.append(Check(name=check, passed=not findings, detail=said or detail))
        return not findings
