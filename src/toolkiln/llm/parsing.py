"""Reads a model's reply: finds the code or JSON among thoughts, fences and prose, and detects loops."""

import ast
import json
import math
import re
import textwrap
import warnings
from typing import Any

from toolkiln.llm.sql import last_query_in_blocks, last_query_in_prose, starts_as_query

_THOUGHT_START = re.compile(r"\A\s*<(think|thinking)>", re.I)
# Some templates put the opening tag in the prompt, so the reply holds only the closing one.
_LONE_THOUGHT_END = re.compile(r"^[ \t]*</think(?:ing)?>|</think(?:ing)?>[ \t]*$", re.I | re.M)
_FENCE = re.compile(r"^(?P<lead>.*?)(?P<marks>`{3,}|~{3,})[ \t]*(?P<language>[\w+-]*)[ \t]*$")
_PYTHON = ("", "py", "python", "python3")
_PYTHON_FENCE = re.compile(r"(```|~~~)[ \t]*py", re.I)
_SQL = ("sql", "duckdb", "duckdb-sql", "postgresql", "postgres", "sqlite", "mysql")
_DEFINES_RUN = re.compile(r"^[ \t]*def run\s*\(", re.M)
_CODE_START = re.compile(
    r"(def \w+\s*\(|class \w+[:(]|import [\w.]+( as \w+)?\s*($|[,#])|from [\w.]+ import )"
)
_MOST_TRIES = 200  # Bounds the work spent on a degenerate reply.
_LOOP_REPEATS = 4
_LONGEST_LOOP = 10  # Lines.
_LONGEST_THOUGHT_LOOP = 2000  # Characters.
_LEAST_LOOPED_THOUGHTS = 800  # Characters. Fewer can be a rule, or a row of zeros.


def without_thoughts(text: str) -> str:
    """Empty when the reply ended before its thoughts did."""
    if start := _THOUGHT_START.match(text):
        end = re.search(f"</{start[1]}>", text, re.I)
        return without_thoughts(text[end.end() :].lstrip("\r\n")) if end else ""
    end = _LONE_THOUGHT_END.search(text)
    return text[end.end() :].lstrip("\r\n") if end else text


def answer_tokens(logprobs: list[Any]) -> list[tuple[str, float]]:
    """Each token after the thoughts and its probability, from the list that Ollama and OpenAI both send."""
    try:
        tokens = [(str(entry["token"]), math.exp(min(entry["logprob"], 0))) for entry in logprobs]
    except (KeyError, TypeError):  # With a token left out, the reply would look surer than it was.
        return []
    if all(probability == 1 for _, probability in tokens):  # Measured after sampling, so they say nothing.
        return []
    whole = "".join(token for token, _ in tokens)
    thoughts = len(whole) - len(without_thoughts(whole))
    answer = []
    for token, probability in tokens:
        if len(token) > thoughts or not thoughts:
            answer.append((token[thoughts:], probability))
        thoughts = max(0, thoughts - len(token))
    return answer


def extract_code(text: str) -> str | None:
    """The Python in a reply, else its last SQL query, or None for prose alone.

    Broken code is returned, so that it can be repaired.
    """
    text = without_thoughts(text).replace("\r\n", "\n")
    if _looks_like_code(text) and _parses(text):
        return _tidy(text)
    fenced, sql, outside = _split_at_fences(text)
    python, query = _python(fenced, outside), last_query_in_blocks(sql)
    # Beside a query, a block with no language is more likely its output than a script.
    if python and (not query or _DEFINES_RUN.search(python) or _PYTHON_FENCE.search(text)):
        return python
    queries = [query] if query else list(filter(None, map(last_query_in_prose, outside))) or sql
    return _tidy(queries[-1]) if queries else None


def _python(fenced: list[str], outside: list[str]) -> str | None:
    blocks = fenced + [code for part in outside if (code := _bare_code(part))]
    tools = [block for block in blocks if _DEFINES_RUN.search(block)]
    if not tools:
        # A script can come in steps, and its first step alone may run and give another answer.
        script = [_tidy(block) for block in fenced if _looks_like_code(block)]
        return "".join(script) or next((_tidy(block) for block in blocks if _looks_like_code(block)), None)
    # A model that corrects itself puts the correction last.
    chosen = next((block for block in reversed(tools) if _parses(block)), tools[-1])
    earlier = fenced[: fenced.index(chosen)] if chosen in fenced else []
    helpers = [block for block in earlier if block not in tools and _only_defines(block)]
    return _tidy("\n".join(_tidy(block) for block in [*helpers, chosen]))


def extract_json(text: str) -> dict[str, Any] | None:
    """The largest complete top-level JSON object. A cut-off object gives None, not one of its parts."""
    text = without_thoughts(text)
    decoder = json.JSONDecoder(strict=False)
    best: dict[str, Any] | None = None
    longest = position = 0
    for _ in range(_MOST_TRIES):
        opening = re.compile(r'\{\s*["}]').search(text, position)
        if not opening:
            break
        try:
            found, position = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            position = _end_of_braces(text, opening.start())
            continue
        if position - opening.start() >= longest:
            best, longest = found, position - opening.start()
    return best


def is_looping(text: str) -> bool:
    """Whether a reply ends with the same few lines over and over, as it would up to its token limit."""
    lines = [line for line in without_thoughts(text).split("\n")[:-1] if line.strip()]
    return _ends_in_a_cycle(lines) or _ends_in_repeated_lines(lines)


def thoughts_are_looping(text: str) -> bool:
    """Whether thoughts end with one passage again and again, with nothing in between.

    Stricter than `is_looping`, since sound thoughts draft the same code many times, and blind to line ends.
    """
    ending, end = text[-20:], len(text) - 1
    while end > 0 and (earlier := text.rfind(ending, -_LONGEST_THOUGHT_LOOP, end)) >= 0:
        end = earlier + len(ending) - 1
        size = len(text) - end - 1
        if text.endswith(text[-size:] * max(_LOOP_REPEATS, _LEAST_LOOPED_THOUGHTS // size)):
            return True
    return False


def _ends_in_repeated_lines(lines: list[str]) -> bool:
    """Catches a loop that repeats its lines in a varying order."""
    last = lines[-_LONGEST_LOOP:]
    is_code = sum(len(line.strip()) for line in last) > 20 * _LONGEST_LOOP  # Not brackets, or a list's items.
    return is_code and all(lines.count(line) >= _LOOP_REPEATS for line in last)


def _ends_in_a_cycle(lines: list[str]) -> bool:
    return any(
        lines[-size * _LOOP_REPEATS :] == lines[-size:] * _LOOP_REPEATS and len("".join(lines[-size:])) > 20
        for size in range(1, min(_LONGEST_LOOP, len(lines) // _LOOP_REPEATS) + 1)
    )


def _end_of_braces(text: str, start: int) -> int:
    depth = 0
    for token in re.compile(r'"(?:[^"\\]|\\.)*"?|[{}]', re.S).finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return token.end()
    return len(text)


def _split_at_fences(text: str) -> tuple[list[str], list[str], list[str]]:
    """Python blocks, SQL blocks, and the stretches of text outside any. The last block may be unclosed."""
    fenced: list[str] = []
    sql: list[str] = []
    outside: list[str] = []
    opened: re.Match[str] | None = None
    lines: list[str] = []

    def finish() -> None:
        block = textwrap.dedent("\n".join(lines))
        language = opened["language"].lower() if opened else None
        if language is None:
            outside.append(block)
        elif _DEFINES_RUN.search(block):
            fenced.append(block)
        elif (language in _SQL and block.strip()) or (starts_as_query(block) and not _parses(block)):
            sql.append(block)
        elif language in _PYTHON:
            fenced.append(block)
        lines.clear()

    for line in text.split("\n"):
        fence = _FENCE.match(line) if "```" in line or "~~~" in line else None
        if fence and opened is None and "```" not in fence["lead"]:
            finish()
            opened = fence
        elif fence and opened and fence["marks"].startswith(opened["marks"]):
            lines.append(fence["lead"])
            finish()
            opened = fence if fence["language"] else None
        else:
            lines.append(line)
    finish()
    return fenced, sql, outside


def _bare_code(text: str) -> str | None:
    """Unfenced code, without the prose before and after it."""
    lines = textwrap.dedent(text).split("\n")
    start = next((index for index, line in enumerate(lines) if _CODE_START.match(line)), None)
    if start is None:
        return None
    # Cut only at an unindented line of words, or a fault inside a function would pass as a shorter function.
    prose = [
        index
        for index in range(start + 1, len(lines))
        if re.match(r"[^\s#)\]}@]", lines[index]) and not _CODE_START.match(lines[index])
    ]
    for end in [len(lines), *reversed(prose[:_MOST_TRIES])]:
        code = "\n".join(lines[start:end])
        if _parses(code) and (_DEFINES_RUN.search(code) or not _DEFINES_RUN.search(text)):
            return code
    return "\n".join(lines[start:])


def _tree(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _parses(code: str) -> bool:
    return _tree(code) is not None


def _only_defines(code: str) -> bool:
    tree = _tree(code)
    kinds = (ast.Import, ast.ImportFrom, ast.FunctionDef)
    return tree is not None and bool(tree.body) and all(isinstance(node, kinds) for node in tree.body)


def _looks_like_code(block: str) -> bool:
    return bool(re.search(r"\w[(\[]|\w\s*=|^\s*(import|return) ", block, re.M))


def _tidy(code: str) -> str:
    return code.strip("\n").rstrip() + "\n"
