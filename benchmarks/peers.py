"""Asks Toolkiln, PandasAI and smolagents' CodeAgent the same 15 questions twice, with one Ollama model.

Each takes all the questions before the next begins, so that none evicts another's prompts from the cache.
One that runs out of time has stored nothing, and is not asked that question again.
The peers run the model's code outside any sandbox, as they do by default, in a scratch folder.
Only their Python sockets are limited, to Ollama.
"""

import json
import os
import shutil
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import httpx
import psutil

from benchmarks.environments import python_with
from benchmarks.mixed_questions import DATA, mixed_questions
from benchmarks.peer_scoring import peer_is_right
from benchmarks.peer_worker import CONTEXT_TOKENS
from benchmarks.timing import parser_for, scratch
from toolkiln import Kiln
from toolkiln.cli.evaluation.questions import Question, table_path
from toolkiln.cli.evaluation.scoring import is_right
from toolkiln.llm import open_model
from toolkiln.llm.client import users_address
from toolkiln.llm.private.installation import Installation
from toolkiln.llm.private.provider import running_server
from toolkiln.settings import Settings, load_settings
from toolkiln.settings.sections import ModelNames, PathSettings
from toolkiln.tools.cancel import Cancel

CAP_SECONDS = 300
ASKINGS = (1, 2)
PEERS = {
    "PandasAI": ["pandasai==3.0.0", "pandasai-litellm==0.0.1"],
    "smolagents": ["smolagents[litellm]==1.26.0", "pyarrow", "scikit-learn", "seaborn", "statsmodels"],
}
OUTCOMES = ("right", "wrong, no warning", "wrong, with a warning", "no answer", "out of time")
_OFFLINE = {"DO_NOT_TRACK": "true", "HF_HUB_OFFLINE": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}


@dataclass
class Asked:
    contender: str
    id: int | str
    asking: int
    outcome: Literal["right", "wrong, no warning", "wrong, with a warning", "no answer", "out of time"]
    seconds: float
    answer: Any = None
    calls: list[dict[str, Any]] = field(default_factory=list)


@contextmanager
def one_model(settings: Settings) -> Iterator[Settings]:
    """Settings that name one Ollama, and its coding model for both roles."""
    private = Installation.inside(settings.cache_dir)
    with ExitStack() as held:
        url = settings.llm.base_url
        if not url and private.imported():
            url = held.enter_context(running_server(private, settings.llm.keep_alive_seconds, Cancel()))
        llm = settings.llm.model_copy(update={"base_url": url or users_address()})
        with closing(open_model(settings.model_copy(update={"llm": llm}))) as model:
            name = model.name("coding")
        llm = llm.model_copy(update={"models": ModelNames(reasoning=name, coding=name)})
        yield settings.model_copy(update={"llm": llm})


def ask_toolkiln(question: Question, table: Path, settings: Settings) -> Iterator[Asked]:
    with scratch() as home, Kiln(settings=settings.model_copy(update=_apart(home))) as kiln:
        kiln.run_code("0")  # Starts the sandbox. The peers' start-up is not timed either.
        for asking in ASKINGS:
            started = time.perf_counter()
            with _capped() as cancel:
                reply = kiln.generate(question.text, table, cancel=cancel)
            taken = time.perf_counter() - started
            if cancel.requested:
                yield Asked("Toolkiln", question.id, asking, "out of time", CAP_SECONDS)
                return
            if reply.result is None:
                yield Asked("Toolkiln", question.id, asking, "no answer", taken, reply.reason)
                continue
            wrong = "wrong, no warning" if reply.verification == "confirmed" else "wrong, with a warning"
            outcome = "right" if is_right(question, reply.result) else wrong
            yield Asked("Toolkiln", question.id, asking, outcome, taken, reply.result.summary)


def _apart(home: Path) -> dict[str, Any]:
    return {"home": home, "paths": PathSettings()}


def ask_peer(peer: str, question: Question, table: Path, settings: Settings) -> Iterator[Asked]:
    with _peer_process(peer, table, settings) as worker:
        for asking in ASKINGS:
            started = time.perf_counter()
            with _capped() as cancel, cancel.calling(worker.kill):
                print(json.dumps(question.text), file=worker.stdin, flush=True)
                reply, calls = _listen(worker)
            taken = time.perf_counter() - started
            if cancel.requested:
                yield Asked(peer, question.id, asking, "out of time", CAP_SECONDS, calls=calls)
                return
            if reply is None:
                yield Asked(peer, question.id, asking, "no answer", taken, "It crashed.", calls)
                return
            if "error" in reply or (reply["answer"] is None and not reply["chart"]):
                outcome = "no answer"
            else:
                right = peer_is_right(question, reply["answer"], reply["chart"])
                outcome = "right" if right else "wrong, no warning"
            answer = reply.get("error") or reply["answer"]
            yield Asked(peer, question.id, asking, outcome, taken, answer, calls)


def _listen(worker: subprocess.Popen) -> tuple[dict[str, Any] | None, list[dict[str, Any]]]:
    """The worker's next reply, unless it ends first, and the calls to the model that led to it."""
    calls = []
    for line in worker.stdout:
        news = json.loads(line)
        if "call" not in news:
            return news, calls
        calls.append(news["call"])
    return None, calls


@contextmanager
def _capped() -> Iterator[Cancel]:
    cancel = Cancel()
    timer = threading.Timer(CAP_SECONDS, cancel.request)
    timer.start()
    try:
        yield cancel
    finally:
        timer.cancel()


def free_the_model(settings: Settings, patience: float) -> None:
    """Ollama reads to the end of a prompt that was given up, which must not count against the next.

    Reloading the model stops that at once, but empties its cache of prompts. So it gets some time to finish.
    """
    deadline = time.monotonic() + patience
    while psutil.cpu_percent(interval=0.5) > 25:
        if time.monotonic() >= deadline:
            for request in ({"keep_alive": 0}, {"options": {"num_ctx": CONTEXT_TOKENS}}):
                body = {"model": settings.llm.models.coding, **request}
                url = f"{settings.llm.base_url}/api/generate"
                httpx.post(url, json=body, timeout=CAP_SECONDS, trust_env=False).raise_for_status()
            return


@contextmanager
def _peer_process(peer: str, table: Path, settings: Settings) -> Iterator[subprocess.Popen]:
    python = python_with(PEERS[peer], settings.cache_dir / f"benchmark-{peer.lower()}")
    script = Path(__file__).with_name("peer_worker.py")
    with scratch() as folder, (folder / "printed").open("w+") as printed:
        copy = shutil.copy(table, folder)
        with subprocess.Popen(
            [python, "-I", script, peer, settings.llm.models.coding, settings.llm.base_url, copy],
            cwd=folder,
            env={"PATH": os.defpath, "HOME": str(folder), "MPLBACKEND": "Agg", **_OFFLINE},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=printed,
            text=True,
        ) as worker:
            try:
                if _listen(worker)[0] is None:
                    printed.seek(0)
                    raise RuntimeError(f"{peer} did not start:\n{printed.read()[-2000:]}")
                yield worker
            finally:
                worker.kill()


def report(results: list[Asked]) -> None:
    print(f"| | Asking | Asked | {' | '.join(name.capitalize() for name in OUTCOMES)} | Median time |")
    for contender in dict.fromkeys(one.contender for one in results):
        for asking in ASKINGS:
            own = [one for one in results if (one.contender, one.asking) == (contender, asking)]
            counts = " | ".join(str(sum(one.outcome == name for one in own)) for name in OUTCOMES)
            median = f"{statistics.median(one.seconds for one in own):.3g} s" if own else ""
            print(f"| {contender} | {asking} | {len(own)} | {counts} | {median} |")


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder with the question sets")
    parser.add_argument("--only", nargs="+", choices=["Toolkiln", *PEERS], default=["Toolkiln", *PEERS])
    parser.add_argument("--out", type=Path, help="keeps each answer; a second run skips what it holds")
    options = parser.parse_args()
    lines = options.out.read_text().splitlines() if options.out and options.out.exists() else []
    results = [Asked(**json.loads(line)) for line in lines]
    with one_model(load_settings()) as settings:
        for contender in options.only:
            for question in mixed_questions(options.data, options.quick):
                if any((one.contender, one.id) == (contender, question.id) for one in results):
                    continue
                where = (question, table_path(question, options.data), settings)
                pair = list(ask_peer(contender, *where) if contender in PEERS else ask_toolkiln(*where))
                results += pair
                said = "; ".join(f"{one.outcome}, {one.seconds:.3g} s" for one in pair)
                print(f"{contender}, {question.id}: {said}", flush=True)
                if options.out:
                    with options.out.open("a") as file:
                        file.writelines(json.dumps(asdict(one)) + "\n" for one in pair)
                if pair[-1].outcome == "out of time":
                    # PandasAI's prompts begin with the table, so it has nothing cached for the next question.
                    free_the_model(settings, patience=0 if contender == "PandasAI" else CAP_SECONDS)
    report(results)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
