"""Reads one reply from an OpenAI-compatible endpoint."""

from collections.abc import Generator
from contextlib import closing
from typing import Any

from toolkiln.llm.endpoint import Endpoint
from toolkiln.llm.protocol import RefusedError, RepeatingError
from toolkiln.llm.stream import Reply, Stream


def read_reply(
    lines: Generator[str, None, None], model: str, endpoint: Endpoint, unfinished: set[int]
) -> Reply:
    stream = Stream(model)
    try:
        with closing(lines):
            finish, usage = _follow(lines, stream, endpoint)
    except RepeatingError:
        return stream.looped_reply()
    except RefusedError as error:
        # OpenAI's answer when the limit is reached before any text.
        if "output limit was reached" not in error.detail:
            raise
        return stream.reply(cut_off=True, thought=True)
    if not finish and (stream.looping or stream.is_stuck(unfinished)):
        return stream.looped_reply()
    if finish in (None, "error"):
        raise endpoint.dropped()
    read, written = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
    uncounted = max(0, (usage.get("total_tokens") or 0) - read - written)  # Gemini's thoughts.
    counted = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    return stream.reply(
        cut_off=finish in ("length", "content_filter"),
        read=read,
        written=written + uncounted,
        thought=bool(counted or uncounted),
    )


def _follow(
    lines: Generator[str, None, None], stream: Stream, endpoint: Endpoint
) -> tuple[str | None, dict[str, Any]]:
    """Why the reply ended, if the server said, and its counts of tokens."""
    finish: str | None = None
    usage: dict[str, Any] = {}
    for line in lines:
        if line.startswith("{"):  # A server that ignores `stream` sends one object.
            line += "".join(lines)
        elif line.startswith((":", "event:", "id:", "retry:")):
            continue
        if (data := line.removeprefix("data:").strip()) == "[DONE]":
            return finish or "stop", usage
        event = endpoint.parse(data)
        usage = event.get("usage") or usage
        for choice in event.get("choices") or []:
            delta = choice.get("delta") or choice.get("message") or {}
            text, thought = _parts(delta.get("content"))
            thought += str(delta.get("reasoning") or delta.get("reasoning_content") or "")
            given = choice.get("logprobs")
            stream.add(text, thought, (isinstance(given, dict) and given.get("content")) or [])
            finish = choice.get("finish_reason") or finish
        if stream.looping and not finish:
            break
    return finish, usage


def _parts(content: str | list[dict[str, Any]] | None) -> tuple[str, str]:
    """A message's text and thoughts. Some servers send a list of typed parts."""
    if not isinstance(content, list):
        return content or "", ""
    thoughts = ("".join(_parts(part.get("thinking"))) for part in content if part.get("type") == "thinking")
    return "".join(part["text"] for part in content if part.get("type") == "text"), "".join(thoughts)
