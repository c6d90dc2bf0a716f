"""Gives every column a name of its own."""

import re
from collections import Counter

from toolkiln.tables.loaded import Report
from toolkiln.wording import listed


def unique_names(written: list[str], report: Report) -> list[str]:
    """As pandas names them: 'Unnamed: 0' for a blank, and 'a.1' for the second 'a'."""
    names = [re.sub(r"\s*[\r\n\xa0]\s*", " ", name).strip().strip("\ufeff\u200b") for name in written]
    names = [name or f"Unnamed: {index}" for index, name in enumerate(names)]
    taken, seen, renamed = set(names), Counter[str](), []
    for index, name in enumerate(names):
        if seen[name]:
            while f"{name}.{seen[name]}" in taken:
                seen[name] += 1
            names[index] = f"{name}.{seen[name]}"
            taken.add(names[index])
            renamed.append(names[index])
        seen[name] += 1
    if renamed:
        report.warn(f"Some column names are repeated, so the later ones became {listed(renamed, 5)}.")
    return names
