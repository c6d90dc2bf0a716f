"""The SQLite index: its tables, look-ups and full-text search. The files hold all that it does."""

import json
import re
import sqlite3
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from toolkiln.registry.history import History, folded

# `tools` holds every tool; the other tables hold only those in service, under the same id. But `unwanted`
# has the questions, keys and source hashes of versions that were judged wrong or retired.
_TABLES = (
    "CREATE TABLE state (revision INTEGER NOT NULL)",
    "CREATE TABLE tools (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE COLLATE NOCASE,"
    " serving TEXT, history TEXT NOT NULL)",
    "CREATE TABLE active (id INTEGER PRIMARY KEY, source_hash TEXT NOT NULL, answered_at TEXT NOT NULL,"
    " entry BLOB NOT NULL)",
    "CREATE INDEX active_by_hash ON active (source_hash)",
    "CREATE INDEX active_by_age ON active (answered_at)",
    "CREATE TABLE keys (key TEXT NOT NULL, id INTEGER NOT NULL, PRIMARY KEY (key, id)) WITHOUT ROWID",
    "CREATE INDEX keys_by_tool ON keys (id)",
    "CREATE TABLE questions (question TEXT NOT NULL, id INTEGER NOT NULL, PRIMARY KEY (question, id))"
    " WITHOUT ROWID",
    "CREATE INDEX questions_by_tool ON questions (id)",
    "CREATE TABLE approved (id INTEGER PRIMARY KEY, in_service INTEGER NOT NULL)",
    "CREATE TABLE unwanted (key TEXT NOT NULL, id INTEGER NOT NULL, PRIMARY KEY (key, id)) WITHOUT ROWID",
    "CREATE INDEX unwanted_by_tool ON unwanted (id)",
    "CREATE VIRTUAL TABLE words USING fts5(name, about, tokenize='porter unicode61 remove_diacritics 2')",
)
_LISTED_PARAMETER_FIELDS = {"name", "type", "required", "default"}
MAX_TERMS = 24
# Scripts written without spaces are indexed by character and searched by pairs of them.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_CHARACTER = re.compile(f"([{_UNSPACED}])")
_TERM = re.compile(f"[{_UNSPACED}]+|[^\\W_{_UNSPACED}]+")
_CAMEL_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_STOP_WORD = re.compile(
    "an?|and|are|by|do|does|for|how|in|is|it|me|of|on|or|the|there|to|was|what|which|with"
)


class Index:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute

    def _column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self._run(sql, values)]

    def refill(self, histories: Iterable[History]) -> None:
        """Replaces whatever tables there are, of this format or an older one."""
        for kind in ("CREATE VIRTUAL TABLE%", "CREATE TABLE%"):
            for table in self._column("SELECT name FROM sqlite_master WHERE sql LIKE ?", kind):
                self._run(f'DROP TABLE "{table}"')
        for statement in _TABLES:
            self._run(statement)
        # From the clock, so that no revision of the index that this one replaces comes round again.
        self._run("INSERT INTO state VALUES (?)", (time.time_ns() // 1000,))
        for history in histories:
            self.put(history)

    def put(self, history: History) -> None:
        version = history.serving
        tool = history.view(version, Path())
        serving = None if history.retired_at else tool.model_dump_json()
        self._run("INSERT OR IGNORE INTO tools (name, history) VALUES (?, '')", (history.name,))
        (key,) = self._column("SELECT id FROM tools WHERE name = ?", history.name)
        self._run(
            "UPDATE tools SET serving = ?, history = ? WHERE id = ?",
            (serving, history.model_dump_json(), key),
        )
        self._run("UPDATE state SET revision = revision + 1")
        for table in ("active", "keys", "questions", "approved", "unwanted"):
            self._run(f"DELETE FROM {table} WHERE id = ?", (key,))
        self._run("DELETE FROM words WHERE rowid = ?", (key,))
        for unwanted in history.unwanted():
            for text in (
                unwanted.source_hash,
                *(one for record in unwanted.answers for one in record.lookups),
            ):
                self._run("INSERT OR IGNORE INTO unwanted VALUES (?, ?)", (text, key))
        if history.retired_at:
            return
        if history.last_approval():
            self._run("INSERT INTO approved VALUES (?, ?)", (key, bool(tool.approval)))

        entry = tool.model_dump(mode="json", include={"name", "version", "description"})
        entry["verification"] = tool.label
        entry["file"] = tool.path.name
        entry["parameters"] = [
            p.model_dump(mode="json", include=_LISTED_PARAMETER_FIELDS) for p in tool.parameters
        ]
        answered_at = max(record.answered_at for record in version.answers)
        self._run(
            "INSERT INTO active VALUES (?, ?, ?, ?)",
            (key, version.source_hash, answered_at, json.dumps(entry, ensure_ascii=False).encode()),
        )
        for record in version.answers:
            self._run("INSERT OR IGNORE INTO questions VALUES (?, ?)", (folded(record.question), key))
            for question_key in record.question_keys:
                self._run("INSERT OR IGNORE INTO keys VALUES (?, ?)", (question_key, key))
        about = [tool.description, tool.question, *(column.name for column in tool.contract)]
        about += [a.question for a in version.answers if a.passed and a.question != tool.question]
        about += [str(p.default) for p in tool.parameters if p.role == "column" and p.default]
        self._run(
            "INSERT INTO words (rowid, name, about) VALUES (?, ?, ?)",
            (key, _search_text(history.name), _search_text(" ".join(about))),
        )

    def revision(self) -> int:
        return int(self._column("SELECT revision FROM state")[0])

    def names_like(self, name: str) -> list[str]:
        """Names to suggest: those near in the alphabet or with a word in common. Comparing all is slow."""
        names = self._column("SELECT name FROM tools WHERE name < ? ORDER BY name DESC LIMIT 200", name)
        names += self._column("SELECT name FROM tools WHERE name >= ? ORDER BY name LIMIT 200", name)
        return names + [json.loads(serving)["name"] for serving in self.search(name, 50, 0)[0]]

    def entries(self) -> list[bytes]:
        """The JSON entry in `registry.json` of each tool in service."""
        return [entry for (entry,) in self._run("SELECT entry FROM active ORDER BY id")]

    def serving(self, name: str) -> str | None:
        """The current version as JSON, or None for a tool that is unknown or retired."""
        return next(iter(self._column("SELECT serving FROM tools WHERE name = ?", name)), None)

    def history(self, name: str) -> History | None:
        return next(iter(self._histories("WHERE name = ?", name)), None)

    def with_source(self, source_hash: str) -> list[History]:
        return self._histories("JOIN active USING (id) WHERE source_hash = ? ORDER BY id", source_hash)

    def with_key(self, key: str) -> list[History]:
        return self._histories("JOIN keys USING (id) WHERE key = ?", key)

    def with_question(self, question: str) -> list[History]:
        return self._histories("JOIN questions USING (id) WHERE question = ?", folded(question))

    def with_unwanted(self, key: str) -> list[History]:
        return self._histories("JOIN unwanted USING (id) WHERE key = ?", key)

    def approved(self) -> list[str]:
        return self._serving("SELECT id FROM approved WHERE in_service")

    def ever_approved(self) -> list[str]:
        return self._column("SELECT name FROM tools JOIN approved USING (id) ORDER BY name")

    def _histories(self, clause: str, value: str) -> list[History]:
        found = self._column(f"SELECT history FROM tools {clause}", value)
        return [History.model_validate_json(text) for text in found]

    def newest(self, limit: int, offset: int = 0) -> list[str]:
        return self._serving(
            "SELECT id FROM active ORDER BY answered_at DESC LIMIT ? OFFSET ?", limit, offset
        )

    def count(self) -> int:
        return int(self._column("SELECT count(*) FROM active")[0])

    def search(self, query: str, limit: int, offset: int) -> tuple[list[str], int]:
        expression = _match_expression(query)
        if expression is None:
            return [], 0
        (total,) = self._column("SELECT count(*) FROM words WHERE words MATCH ?", expression)
        named = self._column("SELECT id FROM tools WHERE name = ?", query.strip()) or [0]
        ranked = (
            "SELECT rowid FROM words WHERE words MATCH ?"
            " ORDER BY rowid = ? DESC, rowid IN (SELECT id FROM approved WHERE in_service) DESC,"
            " bm25(words, 3, 1), rowid DESC LIMIT ? OFFSET ?"
        )
        return self._serving(ranked, expression, named[0], limit, offset), total

    def _serving(self, ids_query: str, *values: Any) -> list[str]:
        keys = self._column(ids_query, *values)
        return [self._column("SELECT serving FROM tools WHERE id = ?", key)[0] for key in keys]


def _search_text(text: str) -> str:
    """Text as the full-text index stores it, with camelCase and unspaced scripts split."""
    split = _CAMEL_BOUNDARY.sub(" ", text)
    return _CHARACTER.sub(r" \1 ", text if split == text else f"{text} {split}")


def _match_expression(query: str) -> str | None:
    """An FTS query for any word of `query`, the last also as a prefix. Quoted, so no word is syntax."""
    words = _TERM.findall(query[:2000].lower())
    terms: list[str] = []
    for word in [word for word in words if not _STOP_WORD.fullmatch(word)] or words:
        if _CHARACTER.match(word):
            terms += [" ".join(word[start : start + 2]) for start in range(max(1, len(word) - 1))]
        else:
            terms.append(word)
    return (
        " OR ".join(f'"{term}"' for term in list(dict.fromkeys(terms))[:MAX_TERMS]) + "*" if terms else None
    )
