"""Small pieces of text that every layer needs."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
