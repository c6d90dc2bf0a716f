"""Tells a SQL query from the prose around it. A parser cannot: "Select the rows" is valid SQL."""

import re

_COMMENT = r"--[^\n]*|/\*.*?\*/"
_OPENING = (
    r"(?:\(\s*)*(?:select(?=[\s*(])|from\s+(?![\w.]+\s+import\b)|(?:un)?pivot\s"
    r"|with\s+(?:recursive\s+)?(?:\w+|\"[^\"]+\")\s*(?:\([^()]*\)\s*)?as\s*(?:not\s+)?(?:materialized\s*)?\()"
)
_QUERY = re.compile(rf"(?>\s|{_COMMENT})*+{_OPENING}", re.I | re.S)
_START = re.compile(rf"(?:^|(?<=:))[ \t]*(?={_OPENING})", re.I | re.M)
_TOKEN = re.compile(rf"{_COMMENT}|'[^']*'|\"[^\"]*\"|\w+|\n+|\S", re.S)
_KEYWORDS = (
    "select|distinct|from|where|group|order|by|having|qualify|window|limit|offset|fetch|union|intersect|except"
    "|join|left|right|inner|full|cross|on|using|and|or|not|in|is|like|ilike|between|as|asc|desc|nulls"
    "|case|when|then|else|end|over|filter|natural|semi|anti|asof|positional|collate|similar|glob|escape"
)
_CLAUSE = re.compile(rf"\s*(?:{_KEYWORDS})\b", re.I)
_NARROWING_LINE = re.compile(r"\s*(?:WHERE|AND|OR|GROUP BY|HAVING|QUALIFY|ORDER BY|LIMIT|JOIN)\b")
_WANTS_MORE = re.compile(rf"(?!asc|desc|end)(?:{_KEYWORDS})|[-+*/,=<>|]", re.I)
_SENTENCE_START = re.compile(r"\([A-Z][a-z]+[ :,]|[A-Z][a-z]|[AI][ ']|\*\*|#|`|\d+\. |- [A-Z`*]")
_SENTENCE_END = re.compile(r"[^\d\s][.:!?]\s*\Z")
# In a query, a word after SELECT or FROM is followed by a sign or a keyword.
_PLAIN_WORDS = re.compile(
    rf"\A\s*(?:select|from|pivot)\s+(?!(?:{_KEYWORDS})\b)\w+ +(?!(?:{_KEYWORDS})\b)[a-z]"
    r"|\bfrom (?:the|your) ",
    re.I,
)
_MOST_QUERIES = 50  # Bounds the work spent on a degenerate reply.


def starts_as_query(block: str) -> bool:
    return bool(_QUERY.match(block)) and not _is_prose(block)


def last_query_in_blocks(blocks: list[str]) -> str | None:
    """Blocks after the query may show its output, or explain it clause by clause."""
    queries = [block for block in blocks if starts_as_query(block)]
    whole = [query for query in queries if _selects_from(query)]
    return next(reversed(whole or queries), None)


def last_query_in_prose(text: str) -> str | None:
    """The last query that has lines of its own or, failing that, the last between backticks."""
    if '"""' in text or "'''" in text:  # Broken Python that holds a query.
        return None
    found, position = None, 0
    for _ in range(_MOST_QUERIES):
        if not (start := _START.search(text, position)):
            break
        query = _until_prose(text[start.end() :])
        if _is_whole(query, alone=query.strip() == text.strip()):
            found, position = query, start.end() + len(query)
        else:
            position = start.end() + 1
    spans = [span.strip() for span in re.findall(r"`+(?:sql|duckdb)?([^`]+)`+", text, re.I)]
    # If a clause comes last, the query is told in pieces, and its first piece gives another answer.
    pieces = [span for span in spans if _CLAUSE.match(span) or _QUERY.match(span)]
    return found or (pieces[-1] if pieces and _is_whole(pieces[-1]) else None)


def _is_whole(query: str, alone: bool = False) -> bool:
    if not starts_as_query(query) or _SENTENCE_END.search(_without_text(query)):
        return False
    return _selects_from(query) or (alone and query[:4].isupper())


def _selects_from(query: str) -> bool:
    return {"select", "from"} <= set(re.findall(r"\w+", _without_text(query).lower()))


def _is_prose(query: str) -> bool:
    code = _without_text(query).strip()
    if re.match(r"[(\s]*[A-Z]{4}", code):
        return bool(re.match(r"SELECT the \w", code))
    return bool(_PLAIN_WORDS.search(code) or _SENTENCE_END.search(code))


def _without_text(query: str) -> str:
    return _TOKEN.sub(lambda token: _masked(token[0]), query)


def _masked(token: str) -> str:
    if token.startswith(("--", "/*")):
        return ""
    return "''" if token[0] in "'\"" else token


def _until_prose(text: str) -> str:
    """In doubt a line is kept: a query with prose in it fails, but one without its last clause runs."""
    depth, last = 0, ""
    for token in _TOKEN.finditer(text):
        rest = text[token.end() :]
        if token[0] == ";" and not (_QUERY.match(rest) or re.match(rf"\s*(?:{_KEYWORDS.upper()})\b", rest)):
            return text[: token.end()]
        if not token[0].isspace():
            depth += {"(": 1, ")": -1}.get(token[0], 0)
            last = _masked(token[0]) or last
        elif depth <= 0 and not _WANTS_MORE.fullmatch(last) and _starts_with_prose(rest, len(token[0]) > 1):
            return text[: token.start()]
    return text


def _starts_with_prose(text: str, after_gap: bool) -> bool:
    line, _, rest = text.partition("\n")
    if not _SENTENCE_START.match(line) or _NARROWING_LINE.match(rest):
        return False
    return not _CLAUSE.match(line) or (after_gap and bool(_SENTENCE_END.search(line)))
