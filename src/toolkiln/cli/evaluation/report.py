"""The outcome of each question, and the figures over all of them."""

from statistics import median
from typing import Any

from pydantic import BaseModel, Field


class Scored(BaseModel):
    format: int = 1
    id: int | str
    question: str
    models: list[str]
    status: str
    right: bool
    confirmed: bool
    answer: str
    seconds: float
    prompt_tokens: int
    reply_tokens: int
    attempts: list[dict[str, Any]] = Field(default_factory=list)


def figures(scored: list[Scored]) -> dict[str, float | None]:
    confirmed = [one for one in scored if one.confirmed]
    return {
        "questions": len(scored),
        "right": sum(one.right for one in scored),
        "right_and_confirmed": sum(one.right for one in confirmed),
        "wrong_but_confirmed": sum(not one.right for one in confirmed),
        "wrong_and_unconfirmed": sum(
            one.status == "promoted" and not (one.right or one.confirmed) for one in scored
        ),
        "rejected": sum(one.status != "promoted" for one in scored),
        "median_seconds": _median([one.seconds for one in scored]),
        "median_seconds_to_confirmed": _median([one.seconds for one in confirmed]),
        "median_prompt_tokens": _median([one.prompt_tokens for one in scored]),
        "median_reply_tokens": _median([one.reply_tokens for one in scored]),
    }


def _median(values: list[float]) -> float | None:
    return round(median(values), 1) if values else None
