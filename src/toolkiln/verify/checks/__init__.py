"""The checks on code that ran, in order. To add one, write a file beside this one and list it here."""

from toolkiln.verify.checks import (
    conversions,
    dates,
    derived,
    exceptions,
    expected,
    filters,
    missing,
    pandas3,
    repeatable,
)

CHECKS = (
    exceptions.swallowed_exceptions,
    filters.wrong_filters,
    pandas3.lost_assignments,
    dates.misread_dates,
    missing.empty_result,
    derived.not_from_the_table,
    missing.undefined_statistics,
    conversions.lost_figures,
    repeatable.changing_result,
    pandas3.missed_text_columns,
    expected.unexpected_answer,
)
