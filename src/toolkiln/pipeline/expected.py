"""Decides whether a result holds the answer that the caller expects."""

import json
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from toolkiln.pipeline.facts import (
    Atom,
    all_atoms,
    atoms_of,
    each_matched,
    findings_of,
    labels_of,
    same_atom,
)
from toolkiln.source.syntax import is_number
from toolkiln.tools.result import Result

_WRITTEN_NUMBER = re.compile(r"[$€£]?([-+]?(?:\d{1,3}(?:,\d{3})+|\d*)\.?\d*(?:e[-+]?\d{1,3})?) ?%?")


def contains(result: Result, expected: Any) -> bool:
    """Numbers match at the decimals that `expected` gives them, and text whatever its case."""
    if isinstance(expected, str):
        if any(_matches(expected, label) for label in labels_of(result)):
            return True
        with suppress(ValueError, RecursionError):
            expected = json.loads(expected, parse_float=str)  # As text, 32.20 keeps both its decimals.
    if isinstance(expected, dict):
        return bool(expected) and all(_holds_entry(result, key, value) for key, value in expected.items())
    wanted, held = list(atoms_of(expected)), findings_of(result)
    return each_matched(wanted, held, _matches) if wanted else not held


def _holds_entry(result: Result, key: str, value: Any) -> bool:
    wanted = list(atoms_of(value))
    places = [
        list(atoms_of(held))
        for name, held in result.values.items()
        if key.casefold() in (name.casefold(), name.rpartition(".")[2].casefold())
    ]
    for table in result.tables:
        places += [row[1:] for row in table.rows if row and _matches(key, row[0])]
        if key in table.columns:
            places.append([row[table.columns.index(key)] for row in table.rows])
    # A name that the result does not use cannot contradict it.
    return any(each_matched(wanted, place, _matches) for place in places or [all_atoms(result)])


def _matches(wanted: Atom, held: Atom) -> bool:
    if isinstance(wanted, str):
        text = wanted.strip().casefold()
        if text == str(held).strip().casefold() or (isinstance(held, bool) and text == ("no", "yes")[held]):
            return True
        number = _WRITTEN_NUMBER.fullmatch(text[:400])
        if not number or not re.match(r"[-+]?\.?\d", number[1]):
            return False
        written = number[1].replace(",", "")
        return _rounds_to(Decimal(written), held) or same_atom(float(written), held, 1e-12)
    if isinstance(wanted, float) and wanted and _rounds_to(Decimal(repr(wanted)), held):
        return True
    return same_atom(wanted, held, 1e-12)


def _rounds_to(wanted: Decimal, held: Atom) -> bool:
    exponent = wanted.as_tuple().exponent
    if not isinstance(exponent, int) or exponent >= 0 or not is_number(held):
        return False
    return abs(Decimal(repr(held)) - wanted) <= Decimal("0.5000001").scaleb(exponent)
