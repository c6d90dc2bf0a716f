"""Decides which tool and version a candidate becomes."""

import functools
import platform
from contextlib import suppress

import toolkiln
from toolkiln.registry.change import Change
from toolkiln.registry.formats import DamagedStoreError
from toolkiln.registry.history import Answer, History, Version, hash_of, now
from toolkiln.registry.names import check_name, numbered, safe_name
from toolkiln.settings.sandbox import DATA_LIBRARIES
from toolkiln.tools.tool import Candidate


def place(candidate: Candidate, change: Change) -> tuple[History, Answer]:
    """The history with the candidate as its current version, and what it has earned for its question."""
    answer = Answer.of(candidate)
    history = _tool_for(candidate, answer, change)
    source_hash = hash_of(candidate.source)
    version = next((known for known in history.versions if known.source_hash == source_hash), None)
    if version is None:
        number = max((known.version for known in history.versions), default=0) + 1
        while (change.files.folder / history.file_name(number)).exists():  # Not ours to overwrite.
            number += 1
        version = Version(
            version=number,
            created_at=now(),
            libraries=library_versions(),
            source_hash=source_hash,
            source=candidate.source,
            answers=[answer],
        )
        history.versions.append(version)
    else:
        answer = version.record(answer)
    history.current = version.version
    history.retired_at = None
    history.named_by_user |= candidate.named_by_user
    return history, answer


def _tool_for(candidate: Candidate, answer: Answer, change: Change) -> History:
    if candidate.named_by_user:
        return change.history(check_name(candidate.name)) or _empty(candidate.name)

    twins = change.index.with_source(hash_of(candidate.source))
    predecessors = [
        history
        for history in change.index.with_question(candidate.question)
        if not history.named_by_user and _succeeds(answer, history.serving.best)
    ]
    twins.sort(key=lambda history: not history.serving.best.is_to_same_question(answer))
    for history in twins + predecessors:
        with suppress(DamagedStoreError):
            return change.history(history.name) or history

    names = numbered(safe_name(candidate.name))
    while True:
        name = next(names)
        with suppress(DamagedStoreError):  # A damaged file keeps its name.
            holder = change.history(name)
            # Only the best answer counts: a question that led to this code by mistake must not replace it.
            if (
                holder is None
                or _succeeds(answer, holder.serving.best)
                or holder.serving.best.has_keys_of(answer)
            ):
                return holder or _empty(name)


def _empty(name: str) -> History:
    return History(name=name, named_by_user=False, current=0, retired_at=None, versions=[])


def _succeeds(answer: Answer, earlier: Answer) -> bool:
    """The same words asked of a table with other columns call for another tool."""
    return earlier.is_to_same_question(answer) and _columns(earlier) == _columns(answer)


def _columns(answer: Answer) -> set[str]:
    chosen = {str(parameter.default) for parameter in answer.parameters if parameter.role == "column"}
    return chosen | {column.name for column in answer.contract}


@functools.cache
def library_versions() -> dict[str, str]:
    from importlib import metadata

    versions = {"python": platform.python_version(), "toolkiln": toolkiln.__version__}
    for module in DATA_LIBRARIES:
        package = "scikit-learn" if module == "sklearn" else module
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
