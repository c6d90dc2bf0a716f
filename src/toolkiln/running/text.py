"""Renders a reply as Markdown, in full or lean. Either must do for a model that is shown nothing else."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from toolkiln.running.fitting import LEAST_FOR_A_TABLE, Detail, Paragraph, Rank, Whole, fitted, in_full
from toolkiln.running.markdown import as_call, as_json, block, cut, inline, line, message, plain, row, span
from toolkiln.toolcode.language import is_bare_sql
from toolkiln.tools.reply import Alternative, Reply
from toolkiln.tools.result import Result
from toolkiln.tools.review import Approval
from toolkiln.tools.tool import Check, Evidence, Testimony, Verification
from toolkiln.wording import is_page, shortened

# Characters. Whatever is left out is counted in the text, and is in the structured reply.
NUMBER_LIMIT, TABLE_LIMIT, PART_LIMIT = 500, 3000, 1500
VALUES_BUDGET = 12_000  # Not lean: values and printed text have no `uri` by which to get the rest.
_VALUE_LIMIT = 6000
_SUMMARY_LIMIT = 700
_SHORT = 150  # Of a lone value, or a tool's arguments.


def reply_text(reply: Reply) -> str:
    return in_full(_paragraphs(reply))


def result_text(result: Result) -> str:
    return in_full(_result_paragraphs(result))


def lean_text(reply: Reply, rows: int, closing: Iterable[Paragraph] = ()) -> str:
    """For a client that can ask for more, with `inspect_tool` and `run_code`."""
    return fitted([*_paragraphs(reply), *closing], _limit(reply.result or Result()), rows)


def _limit(result: Result) -> int:
    if _is_one_value(result):
        return NUMBER_LIMIT
    parts = [NUMBER_LIMIT if _is_one_value(result.of_part(part)) else PART_LIMIT for part in result.parts]
    return max(TABLE_LIMIT, NUMBER_LIMIT + sum(parts), LEAST_FOR_A_TABLE * (len(result.tables) + 2))


def _is_one_value(result: Result) -> bool:
    if len(result.values) != 1 or result.tables or result.plots or result.parts or result.stdout.strip():
        return False
    (value,) = result.values.values()
    return not isinstance(value, list) and len(plain(value)) <= _SHORT


def label_text(verification: Verification, evidence: Evidence | None) -> str:
    confirmed = verification == "confirmed"
    meaning = "independent evidence agreed" if confirmed else "no independent evidence backs this answer"
    sentences = [f"Verification: **{verification}** ({meaning})."]
    if evidence and evidence.data_path:
        arguments = span(as_json(evidence.arguments)) if evidence.arguments else "no arguments"
        sentences.append(
            f"{'Earned' if confirmed else 'Checked'} on {span(evidence.data_path)} with {arguments}."
        )
    if evidence and evidence.detail:
        sentences.append(message(evidence.detail))
    return " ".join(sentences)


def standing(
    approved: Approval | None, exporter: dict[str, Any] | None, definitions: dict[str, str]
) -> list[str]:
    """What people have said of a tool, as plain sentences."""
    said = []
    if approved:
        said.append(f"Approved on {approved.at[:10]}, through the {approved.via}. {approved.note}")
    if exporter:
        if wrong := exporter.get("judged_wrong"):
            said.append(f"Its exporter judged it wrong, so it is not reused. {wrong['note']}")
        else:
            claim = exporter["verification"] + " and approved" * ("approved" in exporter)
            said.append(f"Its exporter says that it was {claim}. That is untested here.")
    if definitions:
        said.append(
            "Definitions in force: "
            f"{'; '.join(f'{term} = {shortened(text, 200)}' for term, text in definitions.items())}."
        )
    return [" ".join(sentence.split()) for sentence in said]


def witnesses_text(witnesses: list[Testimony]) -> str:
    """Who agreed and who did not, as plain text. Empty if nobody was heard."""
    said = Counter(
        f"{_witness(witness)} {'agreed' if witness.agreed else 'did not agree'}" for witness in witnesses
    )
    return "; ".join(words if times == 1 else f"{words} ({times} times)" for words, times in said.items())


def _witness(witness: Testimony) -> str:
    if witness.kind == "expected":
        return "the expected answer"
    language = "SQL" if witness.language == "sql" else "pandas"
    return f"a {language} solution by {'the caller' if witness.by == 'caller' else witness.by}"


def syntax_of(code: str) -> str:
    """For highlighting. A SQL tool is Python; a query is shown bare only if it could not be made a tool."""
    return "sql" if is_bare_sql(code) else "python"


def checks_text(checks: list[Check]) -> str:
    passed = ", ".join(inline(check.name) for check in checks if check.passed)
    failed = [f"{line(check.name)}: {message(check.detail)}" for check in checks if not check.passed]
    return "\n\n".join(
        filter(None, [_bullets("**Failed checks**", failed), passed and f"Checks passed: {passed}."])
    )


def _paragraphs(reply: Reply) -> Iterator[Paragraph]:
    yield from _opening(reply)
    if reply.question:
        yield Whole(f"The full question: {inline(reply.question)}")
    if reply.result:
        yield from _result_paragraphs(reply.result)
    yield from _trust(reply)
    if reply.alternatives:
        yield Whole("**Other solutions disagreed.** Ask the user which reading is meant.")
    for number, alternative in enumerate(reply.alternatives, start=2):
        yield Whole(_side_by_side(number, reply.result.summary if reply.result else "", alternative))
        yield Whole(f"The code of reading {number}:\n\n{_code_block(alternative.code)}")
    if choice := next((one.choose for one in reply.alternatives if one.choose), None):
        call = span(as_json(choice))
        yield Whole(
            f"To keep their choice, call `review_tool` with {call}, or with `reading` 1. "
            "If none is right, give the verdict `wrong` with a `note` on what is meant, and ask again."
        )
    if reply.code and reply.status == "rejected":
        yield Whole(f"The last code tried:\n\n{_code_block(reply.code)}")
    elif reply.code:
        yield (Whole if reply.alternatives else Detail)(f"The code:\n\n{_code_block(reply.code)}")
    if edits := _bullets("**Edits to the code**", (line(edit, message) for edit in reply.edits)):
        yield Detail(edits, "The code was edited.", Rank.NOTES)
    yield from _tool(reply)
    if reply.replaced:
        yield Whole("\n\n".join(line(sentence) for sentence in reply.replaced.sentences))
    if reply.run_again:
        exact = f"To run it again, call `run_tool` with:\n\n{block(as_call(reply.run_again), 'json')}"
        yield Detail(exact, _short_call(reply.run_again, reply.status == "reused"), Rank.PATHS)
    if reply.record_path and reply.status == "rejected":
        yield f"Every attempt is recorded in {span(reply.record_path)}."


def _trust(reply: Reply) -> Iterator[Paragraph]:
    """The label, and what speaks for or against the answer."""
    if reply.verification and reply.status != "running":
        other = _differences_from_evidence(reply)
        short = f"Verification: **{reply.verification}**{' when checked' * bool(other)}."
        if reply.verification == "unconfirmed" and reply.evidence and reply.evidence.detail:
            short += f" {message(reply.evidence.detail)}"
        yield Detail(label_text(reply.verification, reply.evidence) + other, Whole(short + other))
    if reply.witnesses:
        heard = f"Witnesses: {inline(witnesses_text(reply.witnesses))}."
        all_agreed = all(witness.agreed for witness in reply.witnesses)
        yield Detail(heard, "", Rank.WITNESSES) if all_agreed else Whole(heard)
    for said in standing(reply.approved, None, {}):
        yield Detail(line(said), "Approved by a person.", Rank.NOTES)
    yield from (Whole(line(said)) for said in standing(None, reply.exporter, {}))
    for said in standing(None, None, reply.definitions):
        yield Detail(line(said), f"Definitions in force: {inline(', '.join(reply.definitions))}.", Rank.NOTES)
    failed = Whole(checks_text([check for check in reply.checks if not check.passed]))
    yield failed if reply.status == "ok" else Detail(checks_text(reply.checks), failed)


def _tool(reply: Reply) -> Iterator[Paragraph]:
    """Where the call that repeats it follows, that gives the name and the arguments."""
    if not reply.tool or reply.status not in ("promoted", "reused"):
        return
    name = f"{span(reply.tool.name)} (version {reply.tool.version}): {inline(reply.tool.description)}"
    if reply.status == "promoted":
        saved = f"Saved as the tool {name}"
        yield Detail(saved, "Saved as a tool." if reply.run_again else saved)
        return
    yield Detail(f"Reused the tool {name}", "Reused a stored tool.", Rank.DESCRIPTION)
    if reply.arguments and not reply.run_again:
        yield f"It ran with {span(as_json(reply.arguments))}."


def _short_call(again: dict[str, Any], is_reused: bool) -> str:
    """Leaves out what the caller gave, and so knows. It did not give the arguments of a reused tool."""
    same: list[str] = [name for name in ("data_path", "read_options", "tables", "where") if name in again]
    arguments, takes = again.get("arguments") or {}, ""
    if len(as_call(arguments)) > _SHORT and not is_reused:
        same.append("arguments")
        takes = f" It takes {', '.join(map(span, arguments))}."
    call = span(as_call({name: value for name, value in again.items() if name not in same}))
    return f"To run it again, call `run_tool` with the same {', '.join(map(span, same))} and {call}.{takes}"


def _side_by_side(number: int, answer: str, other: Alternative) -> str:
    steps = [inline(" → ".join(side) or "(none)") for side in (other.own_steps, other.steps)]
    rows = [
        ["", "Reading 1", f"Reading {number}"],
        ["---"] * 3,
        ["Steps that differ", *steps],
        ["Answer", inline(answer), inline(other.summary)],
    ]
    return "\n".join(map(row, rows))


def _code_block(code: str) -> str:
    return block(code, syntax_of(code))


def _opening(reply: Reply) -> Iterator[str]:
    job = f"Job {span(reply.job_id)}" if reply.job_id else "The job"
    if reply.status == "running":
        stage = f" (stage: {inline(reply.stage)})" if reply.stage else ""
        call = span(as_json({"job_id": reply.job_id}))
        yield f"{job} is still running{stage}. Call `get_job` with {call} for the result."
        if reply.result:
            yield "**Provisional answer**, unconfirmed. It may still change:"
    elif reply.status == "cancelled":
        yield f"{job} was cancelled, and no tool was saved."
    elif reply.status == "rejected":
        yield "The request was rejected, and no tool was saved."
    if reply.reason:
        yield Whole("\n".join(line(part, message) for part in reply.reason.splitlines()))


def _differences_from_evidence(reply: Reply) -> str:
    evidence = reply.evidence
    if evidence is None or reply.result is None or not (reply.verification == "confirmed" or reply.approved):
        return ""
    if reply.data_path is None:  # A batch.
        return " That was on one table, not on each of these."
    used = reply.arguments or {}
    differences = {
        "another file": reply.data_path != evidence.data_path,
        "other arguments": any(used.get(name) != value for name, value in evidence.arguments.items()),
        "a filter": "where" in (reply.run_again or {}),
    }
    other = " and ".join(what for what, differs in differences.items() if differs)
    return f" This run used {other}." if other else ""


def _result_paragraphs(result: Result, share: int = 1) -> Iterator[Paragraph]:
    """`share` is the number of results that divide the budget for values."""
    if result.parts:
        yield from _result_paragraphs(result.without_parts())
        for part in result.parts:
            yield f"### {inline(part.title)} ({part.label})"
            yield from _result_paragraphs(result.of_part(part), len(result.parts))
        yield "---"
        return
    yield Whole(_bullets("**Caution: the data has changed**", map(line, result.changes)))
    yield _summary(result)
    values = [_value_entry(name, value) for name, value in result.values.items()]
    shown = _within(values, VALUES_BUDGET // share)
    yield (str if _is_one_value(result) else Whole)("\n".join(f"- {entry}" for entry in shown))
    if len(shown) < len(values):
        yield f"{len(values) - len(shown):,} more values are in the structured result."
    yield from result.tables
    yield Whole("\n".join(f"Chart: {span(plot.path)}" for plot in result.plots))
    yield Whole("\n".join(f"File: {span(file.path)}" for file in result.files))
    if result.stdout.strip():
        yield Whole(f"Printed:\n\n{block(cut(result.stdout, VALUES_BUDGET))}")
    yield Whole(
        _bullets("**Cautions**", (line(one.text) for one in result.cautions if one.kind != "changed"))
    )
    yield Whole(_bullets("**Warnings**", map(line, result.warnings)))
    read = "" if result.rows_read is None else f"Rows read: {result.rows_read}."
    steps = " → ".join(inline(str(step)) for step in result.steps)
    yield Detail(f"Steps: {steps}.", read, Rank.STEPS) if steps else read
    if live := [one for one in result.sources if one.fetched_at]:
        yield Detail(
            f"Fetched: {', '.join(f'{span(one.data_path)} at {one.fetched_at}' for one in live)}.",
            f"Fetched at {min(one.fetched_at or '' for one in live)}.",
            Rank.PATHS,
        )


def _summary(result: Result) -> Paragraph:
    """One that only repeats the figures below it can go. A kit's says more, and a failed part's says why."""
    summary = line(result.summary)
    if _is_one_value(result) and result.summary.startswith(
        ("The result is ", f"{next(iter(result.values))} = ")
    ):
        return Detail(summary)
    if len(summary) > _SUMMARY_LIMIT and result.tables and not result.values:
        return Detail(summary, line(cut(result.summary, _SUMMARY_LIMIT // 2)))
    return Whole(summary)


def _value_entry(name: str, value: Any) -> str:
    text = cut(plain(value), _VALUE_LIMIT)
    if is_page(value):
        return f"{line(name)}:\n\n{block(text)}\n"
    return f"{line(name)}: {inline(text)}"


def _within(entries: Iterable[str], budget: int) -> list[str]:
    kept: list[str] = []
    for entry in entries:
        budget -= len(entry)
        if budget < 0 and kept:
            break
        kept.append(entry)
    return kept


def _bullets(title: str, entries: Iterable[str]) -> str:
    bullets = [f"- {entry}" for entry in entries]
    return "\n".join([title, *bullets]) if bullets else ""
