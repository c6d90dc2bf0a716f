"""The outcome of each question, and the figures over all of them."""

from statistics import median
from typing import Any

from pydantic import BaseModel, Field

from toolkiln.tools.tool import Testimony


class Scored(BaseModel):
    format: int = 1
    id: int | str
    question: str
    models: list[str]  # For reasoning and coding, then for checking if there is one.
    status: str
    right: bool
    confirmed: bool
    witnesses: list[Testimony] = Field(default_factory=list)
    answer: str
    seconds: float
    seconds_to_first_answer: float | None = None  # None: there was no answer, or the outcome predates this.
    prompt_tokens: int
    reply_tokens: int
    attempts: list[dict[str, Any]] = Field(default_factory=list)


def figures(scored: list[Scored]) -> dict[str, float | None]:
    confirmed = [one for one in scored if one.confirmed]
    right = [one for one in scored if one.right]
    firsts = [one.seconds_to_first_answer for one in scored if one.seconds_to_first_answer is not None]
    return {
        "questions": len(scored),
        "right": len(right),
        "right_and_confirmed": sum(one.right for one in confirmed),
        "wrong_but_confirmed": sum(not one.right for one in confirmed),
        "wrong_and_unconfirmed": sum(
            one.status == "promoted" and not (one.right or one.confirmed) for one in scored
        ),
        "rejected": sum(one.status != "promoted" for one in scored),
        **_with_interval("percent_right", [one.right for one in scored]),
        **_with_interval("percent_of_confirmed_wrong", [not one.right for one in confirmed]),
        "percent_of_right_confirmed": _percent([one.confirmed for one in right]),
        "median_seconds_to_first_answer": _median(firsts),
        "median_seconds": _median([one.seconds for one in scored]),
        "median_seconds_to_confirmed": _median([one.seconds for one in confirmed]),
        "median_prompt_tokens": _median([one.prompt_tokens for one in scored]),
        "median_reply_tokens": _median([one.reply_tokens for one in scored]),
    }


def _with_interval(name: str, outcomes: list[bool]) -> dict[str, float | None]:
    """With the ends of Wilson's 95% interval."""
    from scipy.stats import binomtest

    ends: list[float | None] = [None, None]
    if outcomes:
        interval = binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
        ends = [round(100 * float(end), 1) for end in interval]
    return {name: _percent(outcomes), f"{name}_from": ends[0], f"{name}_to": ends[1]}


def _percent(outcomes: list[bool]) -> float | None:
    return round(100 * sum(outcomes) / len(outcomes), 1) if outcomes else None


def _median(values: list[float]) -> float | None:
    return round(median(values), 1) if values else None
