"""Decides which tool and version a candidate becomes."""

import functools
import platform
from contextlib import suppress

import toolkiln
from toolkiln.registry.files import DamagedStoreError
from toolkiln.registry.history import History, QuestionRecord, Version, hash_of, now
from toolkiln.registry.names import check_name, numbered, safe_name
from toolkiln.registry.storage import Transaction
from toolkiln.settings.sections import DATA_LIBRARIES
from toolkiln.tools.tool import Candidate, Language


def add_candidate(
    candidate: Candidate, transaction: Transaction, overrule: bool
) -> tuple[History, QuestionRecord, int]:
    """The history with the candidate in service, the record of its question, and the version before."""
    record = QuestionRecord.of(candidate)
    history = _tool_for(candidate, record, transaction)
    source_hash = hash_of(candidate.source)
    version = next((known for known in history.versions if known.source_hash == source_hash), None)
    if version is None:
        number = max((known.version for known in history.versions), default=0) + 1
        while (transaction.files.folder / history.file_name(number)).exists():  # Not ours to overwrite.
            number += 1
        version = Version(
            version=number,
            created_at=now(),
            libraries=library_versions(candidate.language),
            source_hash=source_hash,
            source=candidate.source,
            language=candidate.language,
            answers=[record],
        )
        history.versions.append(version)
    else:
        record = version.add(record, overrule)
    version.provenance = candidate.provenance or version.provenance
    before, history.current = history.current, version.version
    history.retired_at = None
    history.named_by_user |= candidate.named_by_user
    return history, record, before


def _tool_for(candidate: Candidate, record: QuestionRecord, transaction: Transaction) -> History:
    """The tool that the candidate becomes a version of, which may be a new one."""
    if candidate.named_by_user:
        return transaction.history(check_name(candidate.name)) or _empty(candidate.name)

    same_source = transaction.index.with_source(hash_of(candidate.source))
    predecessors = [
        history
        for history in transaction.index.with_question(candidate.question)
        if _corrects(record, history.serving)
        or (not history.named_by_user and _supersedes(record, history.serving.best))
    ]
    same_source.sort(key=lambda history: not history.serving.best.is_same_question(record))
    for history in same_source + predecessors:
        with suppress(DamagedStoreError):
            return transaction.history(history.name) or history

    names = numbered(safe_name(candidate.name))
    while True:
        name = next(names)
        with suppress(DamagedStoreError):  # A damaged file keeps its name.
            existing = transaction.history(name)
            # Only the best record counts: a question that led to this code by mistake must not replace it.
            if (
                existing is None
                or _supersedes(record, existing.serving.best)
                or (existing.serving.best.has_keys_of(record) and _is_related(record, existing.serving.best))
            ):
                return existing or _empty(name)


def _empty(name: str) -> History:
    return History(name=name, named_by_user=False, current=0, retired_at=None, versions=[])


def _supersedes(record: QuestionRecord, earlier: QuestionRecord) -> bool:
    """Whether both are one question on the same columns. Other columns call for another tool."""
    return earlier.is_same_question(record) and _columns(earlier) == _columns(record)


def _corrects(record: QuestionRecord, serving: Version) -> bool:
    """Whether the question was asked again after a verdict or a definition. A fix may need other columns."""
    earlier = serving.best
    if not earlier.is_same_question(record):
        return False
    if serving.review and not serving.review.approval:
        return _is_related(record, earlier)
    is_redefined = earlier.definitions != record.definitions
    return is_redefined and _has_same_data(record, earlier) and _shares_a_column(record, earlier)


def _is_related(record: QuestionRecord, earlier: QuestionRecord) -> bool:
    return _has_same_data(record, earlier) or _shares_a_column(record, earlier)


def _has_same_data(record: QuestionRecord, earlier: QuestionRecord) -> bool:
    return earlier.evidence.data_path == record.evidence.data_path


def _shares_a_column(record: QuestionRecord, earlier: QuestionRecord) -> bool:
    return not _columns(earlier).isdisjoint(_columns(record))


def _columns(record: QuestionRecord) -> set[str]:
    chosen = {str(parameter.default) for parameter in record.parameters if parameter.role == "column"}
    return chosen | {column.name for column in record.contract}


@functools.cache
def library_versions(language: Language = "pandas") -> dict[str, str]:
    """The versions of Python and of the libraries that a tool's results depend on."""
    from importlib import metadata

    versions = {"python": platform.python_version(), "toolkiln": toolkiln.__version__}
    for module in (*DATA_LIBRARIES, *(["duckdb"] if language == "sql" else [])):
        package = "scikit-learn" if module == "sklearn" else module
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
