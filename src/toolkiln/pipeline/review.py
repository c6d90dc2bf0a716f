"""Puts one attempt through every check, mending on the way whatever has a single clear reading."""

from collections.abc import Iterable
from itertools import islice
from typing import Literal

from toolkiln.pipeline import fixes, hints, old_pandas, spellings
from toolkiln.pipeline.checks import coverage, filters, honesty, method
from toolkiln.pipeline.checks.quantities import names_a_date
from toolkiln.pipeline.checks.senses import asks_for_chart
from toolkiln.pipeline.checks.subject import Subject
from toolkiln.pipeline.expected import contains
from toolkiln.pipeline.facts import identical
from toolkiln.pipeline.step import Step
from toolkiln.pipeline.tool_form import as_tool
from toolkiln.pipeline.work import Attempt, Finding
from toolkiln.prompts.rendering import quoted
from toolkiln.question.words import squash
from toolkiln.source import SourceError
from toolkiln.source.outline import Outline
from toolkiln.source.policy import policy_problems
from toolkiln.source.signature import read_parameters
from toolkiln.source.syntax import parse
from toolkiln.tools.result import Outcome
from toolkiln.tools.tool import Check

Severity = Literal["doubt", "error"]
_MOST_FIXES = 8
_MOST_FINDINGS = 10  # Of one check.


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
        outcome = self._run_and_mend()
        if outcome.result is None:
            self._explain(outcome)
            return
        self._record("trial run", "error", [], f"Ran on {outcome.result.rows_read} rows in the sandbox.")
        subject = Subject(self.outline, self.reading, outcome.result, outcome.observations)
        self.attempt.result, self.attempt.columns_used = outcome.result, subject.columns
        self._add(filters.CHECK, list(filters.wrong_filters(subject)))
        self._record("result is not empty", "error", honesty.empty_answer(subject))
        if self.attempt.runs:
            scrambled = honesty.not_derived(subject, lambda: self.step.run(subject.outline.code, "scrambled"))
            self._record("result comes from the table", "error", scrambled)
        if self.attempt.runs:
            self._check_against_question(subject)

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
                attempt.code = as_tool(attempt.code, self.step.request.inputs.tables)
            attempt.code = fixes.with_imports(attempt.code)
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

    def _run_and_mend(self) -> Outcome:
        for mend, note in old_pandas.MENDS.items():
            self._mend(mend(self.outline), note)
        if self.by_model:
            self._mend(
                fixes.with_literal_search(self.outline, self.reading.question), "Searched for text literally."
            )
            self._mend(fixes.with_whole_condition(self.outline), "Put the whole condition in parentheses.")
            self._mend(fixes.unrounded(self.outline, self.reading.question), "Left the answer unrounded.")
            self._mend(*spellings.with_one_spelling(self.outline, self.reading.question))
        for _ in range(_MOST_FIXES):
            outcome = self.step.run(self.attempt.code or "")
            if not self._mend_after(outcome):
                return outcome
        return self.step.run(self.attempt.code or "")

    def _mend_after(self, outcome: Outcome) -> bool:
        outline = self.outline
        slips = [(e.value, e.near_value) for e in outcome.observations.empty_filters if e.near_value]
        if outcome.fault and (name := hints.unknown_column(outcome.fault, outline, self.reading)):
            alike = [column for column in self.reading.columns if squash(column) == squash(name)]
            slips += [(name, alike[0])] if len(alike) == 1 else []
        for wrong, right in slips:
            same_but_for_case = isinstance(wrong, str) and _same_spelling(wrong, right)
            note = f"Read {quoted(wrong)} in the code as {quoted(right)}."
            if same_but_for_case and self._mend(fixes.respelled(outline, wrong, right), note):
                return True
        if self.by_model and outcome.fault and outcome.fault.exception in ("TypeError", "ValueError"):
            return self._mend(fixes.with_column_first(outline), "Left text columns out of the arithmetic.")
        result, keys = outcome.result, self.reading.keys
        if self.by_model and result and keys:
            worded = fixes.in_words(outline, self.reading.question, result)
            if self._mend(worded, "Gave yes or no, as asked."):
                return True
        if (
            self.by_model
            and result
            and len(keys) == 1
            and len(result.values) == 1
            and keys[0] not in result.values
        ):
            return not result.tables and self._mend(
                fixes.under_key(outline, keys[0]), "Named the answer as asked."
            )
        return False

    def _mend(self, code: str, note: str) -> bool:
        if code == self.attempt.code or note in self.attempt.fixes:
            return False
        self.attempt.code = code
        self.attempt.fixes.append(note)
        return True

    def _explain(self, outcome: Outcome) -> None:
        assert outcome.fault is not None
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
        unasked = list(method.unasked_columns(subject))
        self.attempt.strayed = bool(unasked)
        self._record("calculates what was asked", "doubt", [*method.wrong_method(subject), *unasked])
        if lost := subject.observations.lost_assignments:
            self._record("assignments take effect", "doubt", lost)
        again = self.step.run(subject.outline.code).result
        steady = again is not None and identical(again, subject.result)
        unsteady = (
            "The result changes from run to run. Set random_state or a seed, and do not read the clock."
        )
        self._record("same result every run", "doubt", [] if steady else [unsteady])
        if expected is not None:
            # The model is never told the expected value, or it would write it out.
            wrong = "The result does not contain the expected answer. Read the question again."
            self._record(
                "holds the expected answer", "error", [] if contains(subject.result, expected) else [wrong]
            )

    def _record(self, check: str, severity: Severity, problems: Iterable[str], detail: str = "") -> bool:
        texts = dict.fromkeys(islice(problems, _MOST_FINDINGS))
        found = [Finding(check=check, severity=severity, message=text) for text in texts]
        return self._add(check, found, detail)

    def _add(self, check: str, findings: list[Finding], detail: str = "") -> bool:
        self.attempt.findings += findings
        said = " ".join(finding.message for finding in findings)
        self.attempt.checks.append(Check(name=check, passed=not findings, detail=said or detail))
        return not findings


def _same_spelling(left: str, right: str) -> bool:
    """Alike but for case, spaces and underscores. Other punctuation can matter: "A-" is not "A+"."""

    def bare(text: str) -> str:
        return text.casefold().replace(" ", "").replace("_", "")

    return bare(left) == bare(right)
