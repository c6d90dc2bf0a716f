"""Replaces parts of a source text and leaves the rest, comments included, as it was written."""

import ast
import json
import re
from itertools import accumulate
from typing import Any

from toolkiln.toolcode.parsed import ParsedTool


def render(value: Any) -> str:
    """A Python literal, with the double quotes that most code uses."""
    if isinstance(value, list):
        return "[" + ", ".join(map(render, value)) + "]"
    return (
        json.dumps(value, ensure_ascii=False)
        if isinstance(value, str) and value.isprintable()
        else repr(value)
    )


class Edits:
    def __init__(self, parsed: ParsedTool) -> None:
        self._parsed = parsed
        self._text = parsed.code.encode()  # The parser counts columns in bytes.
        self._line_starts = [0, *accumulate(map(len, self._text.splitlines(keepends=True)))]
        self._spans: dict[tuple[int, int], str] = {}
        self._in_fstrings: dict[ast.AST, ast.expr] = {}

    def span(self, node: Any) -> tuple[int, int]:
        starts = self._line_starts
        return starts[node.lineno - 1] + node.col_offset, starts[node.end_lineno - 1] + node.end_col_offset

    def source(self, node: ast.AST) -> str:
        return self._text[slice(*self.span(node))].decode()

    def before_run(self, text: str) -> None:
        run = self._parsed.run
        start = self._line_starts[min([run.lineno, *(node.lineno for node in run.decorator_list)]) - 1]
        self._spans[start, start] = text

    def add_keyword(self, call: ast.Call, keyword: ast.keyword) -> None:
        if self._fstring_around(call):
            self._in_fstrings[call] = ast.Call(call.func, call.args, [*call.keywords, keyword])
        else:
            end = self.span(call)[1] - 1
            last = max(self.span(node)[1] for node in (*call.args, *call.keywords))
            between = re.sub(rb"#.*", b"", self._text[last:end])
            self._spans[end, end] = f"{' ' if b',' in between else ', '}{ast.unparse(keyword)}"

    def insert_after(self, node: ast.AST, text: str) -> None:
        end = self.span(node)[1]
        self._spans[end, end] = self._spans.get((end, end), "") + text

    def replace(self, node: ast.AST, text: str) -> None:
        if self._fstring_around(node):
            self._in_fstrings[node] = ast.parse(text, mode="eval").body
        else:
            self._spans[self.span(node)] = text

    def replace_attribute(self, node: ast.Attribute, key: str) -> None:
        """Turns `table.age` into `table[key]`, leaving `table` free for edits of its own."""
        if self._fstring_around(node):
            self._in_fstrings[node] = ast.Subscript(node.value, ast.Name(key), node.ctx)
        else:
            end = self.span(node)[1]
            self._spans[self._text.rindex(b".", 0, end), end] = f"[{key}]"

    def replace_keyword(self, node: ast.keyword, key: str) -> None:
        """Turns `name=value` into `**{key: value}`."""
        start = self.span(node)[0]
        self._spans[start, self._text.index(b"=", start) + 1] = f"**{{{key}: "
        self.insert_after(node, "}")

    def replace_argument(self, argument: ast.arg, default: ast.expr, annotation: str) -> None:
        end = self.span(argument)[1]
        self._spans[end, self._text.index(b"=", end) + 1] = f": {annotation} ="
        if self._text[self.span(default)[0] - 1] == ord("="):
            self._spans[end, self._text.index(b"=", end) + 1] += " "

    def remove_statement(self, node: ast.stmt) -> None:
        start, end = self.span(node)
        line_start, line_end = self._line_starts[node.lineno - 1], self._line_starts[node.end_lineno or 0]
        rest = self._text[end:line_end].strip()
        if self._text[line_start:start].strip() or rest.startswith(b";"):
            self._spans[start, end] = "pass"
        else:
            self._spans[(start, self._text.index(b"#", end)) if rest else (line_start, line_end)] = ""

    def _fstring_around(self, node: ast.AST) -> ast.JoinedStr | None:
        around = [outer for outer in self._parsed.ancestors(node) if isinstance(outer, ast.JoinedStr)]
        return around[-1] if around else None

    def _rebuilt(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self._rebuilt(item) for item in node]
        if not isinstance(node, ast.AST):
            return node
        node = self._in_fstrings.get(node, node)
        copy = type(node)(**{name: self._rebuilt(value) for name, value in ast.iter_fields(node)})
        if isinstance(copy, ast.JoinedStr):
            parts = [part.values if isinstance(part, ast.JoinedStr) else [part] for part in copy.values]
            copy.values = [value for values in parts for value in values]
        return copy

    def apply(self) -> str:
        # Python 3.11 gives no reliable positions inside an f-string, so one is written out afresh.
        for fstring in {self._fstring_around(node) for node in self._in_fstrings}:
            self._spans[self.span(fstring)] = ast.unparse(self._rebuilt(fstring))
        parts, done = [], 0
        for (start, end), text in sorted(self._spans.items()):
            if start >= done:
                parts += [self._text[done:start], text.encode()]
                done = end
        return b"".join([*parts, self._text[done:]]).decode()
