"""What people have said that bears on a generation: definitions, approved tools, and answers judged wrong."""

from collections.abc import Collection, Iterator

from toolkiln.pipeline.step import Step
from toolkiln.prompts.rendering import as_data
from toolkiln.question.linking import link_question
from toolkiln.question.terms import terms_for
from toolkiln.question.words import STOP_WORDS, stem, words_of
from toolkiln.registry.definitions import MAX_MEANING_CHARACTERS, MAX_TERM_CHARACTERS, likeness
from toolkiln.registry.history import folded
from toolkiln.running.defined import changed_terms
from toolkiln.toolcode.policy import policy_problems
from toolkiln.tools.report import plan_of
from toolkiln.tools.result import Result
from toolkiln.tools.review import MAX_NOTE_CHARACTERS
from toolkiln.tools.tool import MAIN_TABLE, ToolVersion
from toolkiln.verify.finding import Finding, doubt, error
from toolkiln.verify.values import same_figures

_MOST_COLUMN_TERMS = 30
_MOST_EXAMPLES = 2
_LONGEST_EXAMPLE = 1500


def notes(step: Step) -> list[str]:
    """Lines for every solution's prompt. The question may need a column that it does not name."""
    columns = {name.casefold() for name in step.question.columns}
    commented = {
        text
        for profile in step.profiles.values()
        if profile.definition
        for text in profile.definition.comments.values()
    }
    further = [term for term in step.terms if term.casefold() in columns][:_MOST_COLUMN_TERMS]
    lines = [
        f"Definition of {as_data(term, MAX_TERM_CHARACTERS)}: {as_data(meaning, MAX_MEANING_CHARACTERS)}"
        for term, meaning in terms_for(step.request.query, step.terms, further).items()
        if meaning not in commented  # The table's description has these.
    ]
    said = [wrong.tool.review.note for wrong in step.judged_wrong if wrong.tool.review]
    lines += [
        f"An earlier answer was wrong. The user said: {as_data(note, MAX_NOTE_CHARACTERS)}"
        for note in dict.fromkeys(filter(None, said))
    ]
    return lines


def ignored_definitions(step: Step, columns_used: Collection[str]) -> Iterator[Finding]:
    """Code that never reads the columns of a definition cannot have followed it."""
    for term, meaning in terms_for(step.request.query, step.terms).items():
        named = link_question(meaning, step.profiles).named_columns
        if term not in step.question.columns and (
            unread := [name for name in named if name not in columns_used]
        ):
            yield doubt(
                f"The definition of {as_data(term, MAX_TERM_CHARACTERS)} names "
                f"{', '.join(map(as_data, unread))}, which the code never reads."
            )


def approved_examples(step: Step) -> list[ToolVersion]:
    """Approved tools for this kind of table that share words with the question, the most alike last."""
    asked, columns = _words(step.request.query), step.profiles[MAIN_TABLE].names
    fitting = [
        tool
        for tool in step.services.registry.approved()
        if tool.review
        and tool.review.case
        and likeness(tool.review.case.columns, columns)
        and {p.name for p in tool.parameters if p.type == "table"} <= set(step.profiles)
        and len(tool.source) <= _LONGEST_EXAMPLE
        and not plan_of(tool.source)
        and asked & _words(tool.question)
        and not changed_terms(tool, step.terms, tool.question)
    ]
    return sorted(fitting, key=lambda tool: len(asked & _words(tool.question)))[-_MOST_EXAMPLES:]


def _words(text: str) -> set[str]:
    return {stem(word) for word in words_of(text) if word not in STOP_WORDS}


def repeats_of_wrong(step: Step, result: Result) -> Iterator[Finding]:
    """Code is known by its answer, however it is worded. In any other case a right answer may be the same."""
    hashes = {source.version for source in step.request.inputs.sources}
    for match in step.judged_wrong:
        tool = match.tool
        if policy_problems(tool.source, step.services.settings.sandbox):
            continue
        wrong = step.run(tool.source, language=tool.language, arguments=match.arguments).result
        if tool.review and wrong and not wrong.plots and same_figures(wrong, result):
            is_same_data = tool.baseline is not None and set(tool.baseline.hashes.values()) == hashes
            is_same_question = folded(tool.review.question) == folded(step.request.query)
            note = f" They said: {as_data(tool.review.note, MAX_NOTE_CHARACTERS)}" if tool.review.note else ""
            yield (error if is_same_data and is_same_question else doubt)(
                f"This gives the same answer as {tool.name} (version {tool.version}), which was "
                f"judged wrong.{note}"
            )
