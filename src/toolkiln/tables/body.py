"""Separates a table's rows from what surrounds them, and warns of each row it leaves out or pads."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from toolkiln.tables.grid import Grid, Numbers, as_mask, is_filled
from toolkiln.tables.header import Header, filled, holds_labels, is_word
from toolkiln.tables.loaded import Report
from toolkiln.tables.spellings import is_value
from toolkiln.tables.totals import closes_table, total_label, without_totals
from toolkiln.wording import counted

_FOOT_ROWS = 60
_MOST_GAPS = 200
_NOTE = re.compile(
    r"[*†‡©¹²³]|#\s|\(?\d+ rows?\b|[(\[]\w[)\]]\s|end of\b"
    r"|(?:sources?|notes?|footnotes?|quelle|fuente|备注|注)\s?\d?\s?[:：]"
    r"|(?:generated|exported|printed|created|downloaded|last updated)\b",
    re.IGNORECASE,
)


def table_body(grid: Grid, header: Header, report: Report) -> tuple[Grid, list[str]]:
    """The rows of data, and the names of the columns that are left."""
    body = grid.cut(header.first_row, len(grid))
    blank = body.rows_equal_to([""] * len(body.columns))
    after_blank = np.zeros(len(body) + 1, dtype=bool)
    after_blank[blank + 1] = True
    blank_lines = body.lines[blank]
    set_off = set(body.lines[after_blank[:-1]].tolist())  # Lines that follow a blank one.
    body = body.without(blank)

    body = _without_repeated_headers(body, header, report)
    body = _without_later_tables(body, header, set_off, report)
    body = _without_comments(body, header, report)
    body = _without_footnotes(body, header, set_off, report)
    body = _without_rows_below_the_total(body, header, report)
    body = without_totals(body, header.typed, report)
    if len(body) == 0:
        report.warn("The file has a header but no rows.")
    else:
        inside = blank_lines[(blank_lines > body.lines[0]) & (blank_lines < body.lines[-1])]
        if len(inside):
            report.warn(f"Skipped {counted(len(inside), 'blank row')}, the first on {body.unit} {inside[0]}.")

    def is_used(column: int) -> bool:
        return bool(header.names[column]) or bool(is_filled(body.columns[column]).any())

    every = range(len(body.columns))
    first = next(filter(is_used, every), 0)
    end = next(filter(is_used, reversed(every)), 0) + 1
    _warn_of_ragged_rows(body, header, end, report)
    names = header.names[first:end] if header.written else [f"column_{n + 1}" for n in range(end - first)]
    return replace(body, columns=body.columns[first:end]), names


def _dropped(body: Grid, rows: Numbers, what: str, report: Report) -> Grid:
    if len(rows):
        report.warn(f"Skipped {counted(len(rows), body.unit)} {what} ({body.example(rows[0])}).")
    return body.without(rows)


def _without_repeated_headers(body: Grid, header: Header, report: Report) -> Grid:
    if not header.written or not any(map(is_word, header.written)):
        return body
    if filled(header.written) == 1 and not header.typed:  # A lone column of text may well hold its own name.
        return body
    return _dropped(body, body.rows_equal_to(header.written), "repeating the header", report)


def _without_later_tables(body: Grid, header: Header, set_off: set[int], report: Report) -> Grid:
    """A second table shows by a blank row, perhaps a title, and then names where this table has numbers."""
    if not set_off or len(body.columns) == 1:
        return body
    for start in np.flatnonzero(np.isin(body.lines, list(set_off)))[:_MOST_GAPS]:
        rows = body.rows(start, start + 4)
        position = next((at for at, row in enumerate(rows[:-1]) if filled(row) > 1), None)
        if start == 0 or position is None:
            continue
        names, following = rows[position], rows[position + 1]
        if not all(map(is_word, filter(None, names))) or len(set(names) - {""}) < filled(names):
            continue
        heads_values = [at for at, cell in enumerate(following) if names[at] and is_value(cell)]
        other_width = body.fields[start + position] != header.fields
        words = sum(is_word(names[column]) for column in header.typed)
        if (
            heads_values
            and (other_width or position > 0 or words > 1 or (words and len(names) == 2))
            and (holds_labels(names, header.typed) or other_width)
        ):
            report.warn(
                f"Skipped {counted(len(body) - start, body.unit)} from {body.where(start)} on, which look "
                f"like another table ({body.example(start + position)}). To read that one, set "
                f"read_options.header_row to {body.lines[start + position]}."
            )
            return body.cut(0, start)
    return body


def _without_comments(body: Grid, header: Header, report: Report) -> Grid:
    short = body.fields < header.fields
    if not short.any():
        return body
    comments = short & as_mask(pc.match_substring_regex(body.columns[0], r"^#(?:\D|$)"))
    return _dropped(
        body, np.flatnonzero(comments & (body.fields <= max(1, header.fields / 2))), "of comments", report
    )


def _without_footnotes(body: Grid, header: Header, set_off: set[int], report: Report) -> Grid:
    start = max(1, len(body) - _FOOT_ROWS)
    rows = dict(enumerate(body.rows(start, len(body)), start))
    width = max(filled(header.names), filled(body.row(0)) if len(body) else 0)
    terse = all(len(row[0].split()) <= 5 for row in rows.values() if filled(row) > 1)
    first = len(body)
    for index in reversed(rows):
        row = rows[index]
        cells = [cell for cell in row if cell]
        column, text = row.index(cells[0]), cells[0]
        misplaced = column in header.typed and is_word(text)
        reads_as_note = bool(_NOTE.match(text))
        if width == 1:
            if not misplaced:
                break
            is_note = reads_as_note or body.lines[index] in set_off
        elif len(cells) == 1:
            sentence = len(text.split()) > 5 and (body.fields[index] == 1 or (text.endswith(".") and terse))
            apart = body.lines[index] in set_off and not is_value(text)
            is_note = reads_as_note or (misplaced and column == 0) or apart or (sentence and column == 0)
        elif (
            reads_as_note
            and not any(is_value(row[at]) for at in header.typed if at)
            and len(cells) < max(3, width)
        ):
            is_note = True
        elif len(cells) < width and (
            text.endswith(":") or (body.fields[index] < header.fields and not any(map(is_value, cells)))
        ):
            is_note = body.lines[index] in set_off
        else:
            break
        if is_note:
            first = index
        elif is_value(text):
            break
    return _dropped(body, np.arange(first, len(body)), "of notes below the table", report)


def _without_rows_below_the_total(body: Grid, header: Header, report: Report) -> Grid:
    """Remarks, signatures and tax lines, in any wording. Left in, they would hide the total above them."""
    start = max(1, len(body) - _FOOT_ROWS)
    rows = dict(enumerate(body.rows(start, len(body)), start))
    first = len(body) - 1
    while first > start and _is_slight(rows[first], header):
        first -= 1
    for index in range(first, len(body) - 1) if first >= start else ():
        only_totals = all(total_label(rows[later]) is not None for later in range(index + 1, len(body)))
        if not only_totals and closes_table(body, index, header.typed):
            return _dropped(body, np.arange(index + 1, len(body)), "below the total", report)
    return body


def _is_slight(row: list[str], header: Header) -> bool:
    without_figures = not any(is_value(row[column]) for column in header.typed)
    return without_figures or filled(row) <= filled(header.names) / 2 or total_label(row) is not None


def _warn_of_ragged_rows(body: Grid, header: Header, width: int, report: Report) -> None:
    named = max((column + 1 for column, name in enumerate(header.names) if name), default=header.fields)
    short = np.flatnonzero(body.fields < min(named, header.fields, width))
    if len(short):
        report.warn(
            f"Ragged rows: {len(short):,} with fewer than the {header.fields} fields expected "
            f"({body.example(short[0])}). The absent cells at the end were read as missing."
        )
    long = np.zeros(len(body), dtype=bool)
    for column in body.columns[header.fields : width]:
        long |= is_filled(column)
    if long.any():
        report.warn(
            f"Ragged rows: {long.sum():,} with more than the {header.fields} fields expected "
            f"({body.example(int(long.argmax()))}). The extra cells were kept in unnamed columns. If a value "
            "holds the delimiter, the cells after it are shifted: quote it, or set read_options.delimiter."
        )
