"""What a reply shows of its author's doubt: the probabilities of its tokens, and words before the code."""

import re
from collections.abc import Iterable
from itertools import accumulate

Tokens = list[tuple[str, float]]

# A model that puts a column in place of a missing one tends to give its name a lower probability.
_CERTAIN = 0.95


def least_probability(tokens: Tokens, code: str | None) -> float | None:
    """Of the least likely token of the code. Prose can be worded in many ways."""
    written = {line.strip() for line in (code or "").splitlines()}
    wanted = [line for line in written if line and not line.startswith(("#", "--"))]
    lines = "".join(token for token, _ in tokens).split("\n")
    # Code may share its line with prose or backticks.
    is_code = [code is None or any(part in line for part in wanted) for line in lines]
    number, found = 0, []
    for token, probability in tokens:
        if token.strip() and is_code[number + token.rstrip().count("\n")]:
            found.append(probability)
        number += token.count("\n")
    return min(found, default=None)


def certain_columns(tokens: Tokens, columns: Iterable[str]) -> list[str]:
    """The columns that the model named without hesitating. Only the first time counts: then it copies."""
    text = "".join(token for token, _ in tokens)
    ends = list(accumulate(len(token) for token, _ in tokens))
    mentions = {name: re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in columns if name in text}
    return [
        name
        for name, mention in mentions.items()
        if mention
        and all(
            probability >= _CERTAIN
            for (token, probability), end in zip(tokens, ends, strict=True)
            if end > mention.start() and end - len(token) < mention.end()
        )
    ]


def opening_remark(reply: str, code: str | None) -> str:
    """What the reply says before its code, in prose or in a comment. A model's reservations come there."""
    lines = [line.strip() for line in (code or "").splitlines()]
    first = next((line for line in lines if line and not line.startswith(("#", "--"))), None)
    before = reply.partition(first)[0] if first else reply
    return " ".join(re.sub(r"[`~]{3,}[\w-]*|`|^\s*(#|--)", " ", before, flags=re.M).split())
