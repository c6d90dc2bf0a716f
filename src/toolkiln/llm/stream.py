"""A reply as it arrives from either kind of server: its text, its thoughts, and whether it repeats itself."""

import logging
from dataclasses import dataclass, replace
from typing import Any

from toolkiln.llm.parsing import answer_tokens, is_looping, thoughts_are_looping, without_thoughts
from toolkiln.llm.protocol import Completion, Prompt

log = logging.getLogger(__name__)

_SAME_TOKENS = 24  # Ollama gives up after 31, but a model's parser may hold back a few.
_THOUGHTS_LOOKED_AT_EVERY = 200  # Characters.
_FULL_ANSWER_BYTES = 2  # For each token. Code and JSON have about twice as many.


@dataclass(frozen=True)
class Reply:
    completion: Completion
    had_thoughts: bool
    looped: bool = False

    def is_short_of(self, prompt: Prompt) -> bool:
        """Whether it ended with no answer, or was cut off long before the answer had used its own room."""
        text = self.completion.text
        if not text.strip():
            return True
        short = len(text.encode(errors="replace")) < prompt.max_tokens * _FULL_ANSWER_BYTES
        return short and self.completion.cut_off and not self.looped

    def after(self, earlier: "Reply") -> "Reply":
        """This reply, with the cost of the one that it replaces."""
        mine, spent = self.completion, earlier.completion
        both = replace(
            mine,
            prompt_tokens=mine.prompt_tokens + spent.prompt_tokens,
            reply_tokens=mine.reply_tokens + spent.reply_tokens,
        )
        return replace(self, completion=both)


class Stream:
    def __init__(self, model: str) -> None:
        self.looping = False
        self._model = model
        self._content = ""
        self._thoughts = ""
        self._tokens: list[str] = []
        self._logprobs: list[Any] = []
        self._unseen = 0

    def add(self, content: str, thought: str, logprobs: list[Any]) -> None:
        self._content += content
        self._thoughts += thought
        if content or (self._logprobs and not thought):
            self._logprobs += logprobs
        if token := thought + content:
            self._tokens.append(token.strip())
        self._unseen += len(token)
        if "\n" in content:
            self.looping |= is_looping(self._content)
        if self._unseen >= _THOUGHTS_LOOKED_AT_EVERY:
            self._unseen = 0
            if not without_thoughts(self._content):
                self.looping |= thoughts_are_looping(self._thoughts + self._content)

    def is_stuck(self, unfinished: set[int]) -> bool:
        """Whether a stream that was closed in good order, but with no last event, is the model's doing.

        Ollama does that to a model that repeats one token. The tokens do not show if they are blanks that its
        parser held back, but then the next try ends at the same place. `unfinished` remembers those places.
        """
        place = hash((self._model, *self._tokens))
        last = self._tokens[-_SAME_TOKENS:]
        repeats = len(last) == _SAME_TOKENS and len(set(last)) == 1
        stuck = repeats or (bool(last) and place in unfinished)
        unfinished.add(place)
        return stuck

    def looped_reply(self) -> Reply:
        return replace(self.reply(cut_off=True, written=len(self._tokens)), looped=True)

    def reply(self, *, cut_off: bool, read: int = 0, written: int = 0, thought: bool = False) -> Reply:
        """`thought`: the server's counts show thoughts that it did not send."""
        text = without_thoughts(self._content)
        inline = self._content[: len(self._content) - len(text)]
        # A model with its thinking off may still write the two tags.
        thoughts = self._thoughts + inline.replace("<think>", "").replace("</think>", "")
        if thoughts.strip():
            log.debug("Thoughts of %s:\n%s", self._model, thoughts)
        completion = Completion(
            text=text,
            model=self._model,
            cut_off=cut_off,
            prompt_tokens=read,
            reply_tokens=written,
            tokens=answer_tokens(self._logprobs),
        )
        return Reply(completion, thought or bool(thoughts.strip()))
