"""Asks 15 questions with the whole pipeline, and then with one stage switched off at a time.

Replies to unchanged prompts are replayed, so cost is counted in tokens and not in seconds. Tokens read
leave out the start that a prompt shares with the one before it, which Ollama has in its cache.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.mixed_questions import DATA, mixed_questions
from benchmarks.timing import parser_for, scratch
from toolkiln import Kiln
from toolkiln.cli.evaluation import runs
from toolkiln.cli.evaluation.report import figures
from toolkiln.llm.protocol import Completion, Prompt
from toolkiln.llm.replay import ReplayingModel
from toolkiln.prompts.examples import load_examples
from toolkiln.settings import load_settings
from toolkiln.tools.cancel import Cancel

PIPELINE = "toolkiln.pipeline"
# One of each everyday shape, whatever the question: a filtered figure, a figure by group, and a test.
FIXED_EXAMPLES = ("filter-value-1", "by-group-1", "anova-1")
COUNTS = ("right", "right_and_confirmed", "wrong_but_confirmed", "wrong_and_unconfirmed", "rejected")


def without_intent() -> AbstractContextManager:
    return patch(f"{PIPELINE}.nodes.intent._picked_by_model", return_value=[])


def without_retrieval() -> AbstractContextManager:
    """The same three examples for every first solution, and the next ones in the cookbook for later ones."""
    by_id = {example.id: example for example in load_examples()}
    plain = [one for one in by_id.values() if not one.joins]
    order = [*(by_id[name] for name in FIXED_EXAMPLES), *plain]

    def fixed(_question: object, count: int, used: object = ()) -> list:
        return list({one.id: one for one in order if one.id not in used}.values())[:count]

    return patch(f"{PIPELINE}.asking.find_examples", fixed)


def without_checks() -> AbstractContextManager:
    """The evaluation's Kiln gets an empty list: code passes if it parses, keeps to the policy, and runs."""
    return patch.object(runs, "Kiln", partial(Kiln, checks=()))


def without_confirmation() -> AbstractContextManager:
    return patch.dict(os.environ, TOOLKILN_VALIDATION__CONFIRM="false")


VARIANTS: dict[str, Callable[[], AbstractContextManager]] = {
    "Every stage": nullcontext,
    "No intent": without_intent,
    "No retrieval": without_retrieval,
    "No checks": without_checks,
    "No confirmation": without_confirmation,
}


@dataclass
class Cost:
    calls: int = 0
    read: float = 0
    written: int = 0
    cached: str = ""
    tokens_a_character: float = 0.3

    def add(self, prompt: Prompt, completion: Completion) -> None:
        text = "".join(message["content"] for message in prompt.messages)
        shared = len(os.path.commonprefix([text, self.cached]))  # noqa: RUF071 (not paths)
        self.calls += 1
        if completion.prompt_tokens:  # Ollama gives no count for a reply that is ended early.
            self.tokens_a_character = completion.prompt_tokens / len(text)
        self.read += self.tokens_a_character * (len(text) - shared)
        self.written += completion.reply_tokens
        self.cached = text + completion.text


@contextmanager
def counted() -> Iterator[Cost]:
    cost, complete = Cost(), ReplayingModel.complete

    def counting(model: ReplayingModel, prompt: Prompt, cancel: Cancel | None = None) -> Completion:
        completion = complete(model, prompt, cancel)
        cost.add(prompt, completion)
        return completion

    with patch.object(ReplayingModel, "complete", counting):
        yield cost


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder with the question sets")
    parser.add_argument("--only", nargs="+", choices=list(VARIANTS), default=list(VARIANTS))
    parser.add_argument("--replay", type=Path, help="keeps the model's replies for later runs")
    options = parser.parse_args()
    questions = mixed_questions(options.data, options.quick)
    headings = [name.replace("_", " ").capitalize() for name in COUNTS]
    print(f"| | {' | '.join(headings)} | Calls | Tokens read | Tokens written |")
    with scratch() as spare:
        for name in options.only:
            with VARIANTS[name](), counted() as cost:
                replay = options.replay or spare
                found = figures(list(runs.evaluate(questions, options.data, load_settings(), replay=replay)))
            calls, read, written = (part / len(questions) for part in (cost.calls, cost.read, cost.written))
            counts = " | ".join(str(found[count]) for count in COUNTS)
            print(f"| {name} | {counts} | {calls:.1f} | {read:.0f} | {written:.0f} |", flush=True)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
