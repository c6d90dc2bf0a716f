"""Tool names that every client accepts and every file system can hold."""

import itertools
import re
import unicodedata
from collections.abc import Iterator

from toolkiln.errors import InputError

MAX_LENGTH = 64
BUILT_IN = frozenset(
    {
        *("generate_tool", "run_tool", "list_tools", "inspect_tool", "retire_tool", "rollback_tool"),
        *("list_data_files", "describe_data", "run_code", "run_batch", "get_job", "cancel_job"),
        *("define_terms", "review_tool", "combine_tools", "review_in_view"),
    }
)
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[0-9]", re.IGNORECASE)
_USABLE = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]*")


def name_problem(name: str) -> str | None:
    if len(name) > MAX_LENGTH:
        return f"it is longer than {MAX_LENGTH} characters"
    if not _USABLE.fullmatch(name):
        return "a name holds only ASCII letters, digits, '_' and '-', and does not start with '-'"
    if _WINDOWS_DEVICE.fullmatch(name):
        return "Windows reserves it for a device"
    return None


def new_name_problem(name: str) -> str | None:
    """A stored tool keeps a name that a later built-in tool takes, and runs through `run_tool`."""
    return (
        "it belongs to a built-in tool" if name.lower().replace("-", "_") in BUILT_IN else name_problem(name)
    )


def check_name(name: str) -> str:
    """Returns a name that a user chose, or refuses it and offers one that would do."""
    if problem := new_name_problem(name):
        raise InputError(f"{name[:80]!r} cannot name a tool: {problem}. Try {safe_name(name)!r}.")
    return name


def safe_name(wish: str) -> str:
    """The usable name nearest to one that a model proposed."""
    letters = (c for c in unicodedata.normalize("NFKD", wish[:1000]) if not unicodedata.combining(c))
    words = re.findall(r"[a-z0-9]+", "".join(letters).lower())
    name = "_".join(words)[:MAX_LENGTH].rstrip("_") or "analysis"
    return f"{name}_analysis" if new_name_problem(name) else name


def numbered(name: str) -> Iterator[str]:
    """`name`, `name_2`, `name_3` and so on, each within the length limit."""
    yield name
    for number in itertools.count(2):
        suffix = f"_{number}"
        yield name[: MAX_LENGTH - len(suffix)] + suffix
