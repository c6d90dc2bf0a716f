"""What the watchers have seen of the current run, and how they are attached."""

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, ClassVar

import pandas as pd

from toolkiln.sandbox.worker.faults import SOURCE_NAME
from toolkiln.sandbox.worker.results.charts import Charts

MAIN_TABLE = "df"


@dataclass
class Record:
    current: ClassVar["Record | None"] = None

    code: str
    inputs: dict[str, pd.DataFrame]  # As loaded, and never changed.
    arguments: dict[str, Any]
    charts: Charts
    handed: dict[str, pd.DataFrame] = field(init=False)  # The copies that the code gets.
    used: dict[tuple[str | None, str], None] = field(default_factory=dict)  # (table if known, column)
    touched: set[str] = field(default_factory=set)  # Labels that a library looked up, for whatever reason.
    dropped_by_key: dict[str, int] = field(default_factory=dict)
    misses: dict[Any, Any] = field(default_factory=dict)  # Conditions true for no row, by identity.
    hits: set[Any] = field(default_factory=set)
    query_site: Any = None
    notes: list[str] = field(default_factory=list)
    lost_figures: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Copy-on-write lets the code assign to its copy even when the original is mapped read-only.
        self.handed = {name: table.copy(deep=False) for name, table in self.inputs.items()}

    def table_name(self, frame: Any) -> str | None:
        for name, handed in self.handed.items():
            if handed is frame:
                return name
        return None


Observer = Callable[[Record, FrameType, Any, tuple[Any, ...], dict[str, Any]], None]


def in_source(frame: FrameType) -> bool:
    return frame.f_code.co_filename == SOURCE_NAME


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def entry_point(frame: FrameType | None) -> str | None:
    """The pandas function that the code itself called to get here; None if another library did."""
    name = ""
    while frame is not None and (module := module_of(frame)).startswith(("pandas", __package__)):
        if module.startswith("pandas"):
            name = frame.f_code.co_name
        frame = frame.f_back
    return name if frame is not None and in_source(frame) else None


def observe(owner: object, name: str, observer: Observer, *, source_only: bool = True) -> None:
    """Has `observer(record, caller, result, args, kwargs)` called after each call of a method.

    Methods that assign must not be watched: pandas detects chained assignment by counting references.
    """
    original = getattr(owner, name)

    @functools.wraps(original)
    def watched(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        record = Record.current
        if record is None:
            return result
        caller = sys._getframe(1)
        while caller.f_globals is globals() and caller.f_back:  # A method may have several watchers.
            caller = caller.f_back
        if not source_only or in_source(caller):
            Record.current = None  # The observer's own use of pandas is not the code's.
            try:
                observer(record, caller, result, args, kwargs)
            except (TypeError, ValueError, LookupError, AttributeError):
                pass  # Data too odd to observe must not cost the code its answer.
            finally:
                Record.current = record
        return result

    setattr(owner, name, watched)
