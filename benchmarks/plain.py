"""The plain alternative to `toolkiln eval`: the schema, one call for pandas code, and no checks.

The model is the configured coding model. Its code runs in the sandbox on the table as Toolkiln reads it, and
is scored by the same rules, so the two differ only in the prompt, the checks and the repairs.
"""

import argparse
import json
import re
import time
from contextlib import closing
from pathlib import Path

from benchmarks.timing import scratch
from toolkiln import Kiln, ToolkilnError
from toolkiln.cli.evaluation.questions import Question, load_questions, table_path
from toolkiln.cli.evaluation.report import Scored, figures
from toolkiln.cli.evaluation.scoring import is_right
from toolkiln.llm import open_model
from toolkiln.llm.parsing import extract_code
from toolkiln.llm.protocol import Model, Prompt
from toolkiln.llm.replay import ReplayingModel
from toolkiln.settings import load_settings

REQUEST = """\
The pandas DataFrame df is already loaded. Its columns are: {columns}

Question: {question}

Reply with one short Python code block that uses df and stores the answer in a variable named result. \
Write no function, comment, sample data or explanation."""


def ending_in_its_answer(code: str) -> str:
    """The sandbox returns the last expression. A right answer that is printed must not count as wrong."""
    if re.search(r"^result\s*=", code, re.M):
        return f"{code}\nresult"
    return re.sub(r"^print(\(.*\))\s*\Z", r"\1", code, flags=re.M)


def ask(kiln: Kiln, model: Model, question: Question, table: Path) -> Scored:
    started = time.perf_counter()
    columns = ", ".join(f"{column.name!r} ({column.type})" for column in kiln.describe(table).columns)
    reading = time.perf_counter() - started
    request = REQUEST.format(columns=columns, question=question.text)
    reply = model.complete(Prompt("coding", [{"role": "user", "content": request}]))
    started = time.perf_counter()
    code = extract_code(reply.text) or reply.text
    try:
        result = kiln.run_code(ending_in_its_answer(code), table).result
        answer = result.summary
    except ToolkilnError as error:
        result, answer = None, str(error)
    seconds = round(reading + reply.seconds + time.perf_counter() - started, 2)
    return Scored(
        id=question.id,
        question=question.text,
        models=[reply.model],
        status="promoted" if result else "rejected",
        right=result is not None and is_right(question, result),
        confirmed=False,
        answer=answer,
        seconds=seconds,
        seconds_to_first_answer=seconds if result else None,
        prompt_tokens=reply.prompt_tokens,
        reply_tokens=reply.reply_tokens,
        attempts=[{"reply": reply.text}],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, help="a file for `toolkiln eval`")
    parser.add_argument("--replay", type=Path, required=True, help="keeps the replies, so that a run resumes")
    parser.add_argument("--sample", type=int, help="the questions that `toolkiln eval --sample` asks")
    options = parser.parse_args()
    questions = load_questions(options.questions, sample=options.sample)
    questions.sort(key=lambda question: question.file)
    scored = []
    with scratch() as home, closing(open_model(load_settings())) as real, Kiln(home=home) as kiln:
        model = ReplayingModel(real, options.replay)
        for question in questions:
            scored.append(
                ask(kiln, model, question, table_path(question, options.questions.resolve().parent))
            )
            print(scored[-1].model_dump_json(), flush=True)
    print(json.dumps(figures(scored)))


if __name__ == "__main__":
    main()
