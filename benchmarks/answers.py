"""Puts a question file to `toolkiln serve` as an MCP client, with the real model that the settings name.

After every ten, it times a plain code-writing call on some of them: the columns and the question, with no
examples, checks or second solution. Taking turns evens out a machine whose speed drifts.
"""

import asyncio
import json
import os
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

import pandas as pd
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from benchmarks.timing import parser_for, scratch, verdict
from toolkiln.cli.evaluation.questions import Question, load_questions, table_path
from toolkiln.cli.evaluation.scoring import is_right
from toolkiln.llm import open_model
from toolkiln.llm.protocol import Prompt
from toolkiln.settings import load_settings
from toolkiln.tools.reply import Reply

BLOCK = 10


async def generate(client: Client, question: Question, folder: Path) -> Reply:
    tool, arguments = (
        "generate_tool",
        {"query": question.text, "data_path": str(table_path(question, folder))},
    )
    while True:
        result = await client.call_tool(tool, arguments)
        if result.structured_content is None:
            return Reply(status="rejected", reason=result.content[0].text)
        reply = Reply.model_validate(result.structured_content)
        if reply.status != "running":
            return reply
        tool, arguments = "get_job", {"job_id": reply.job_id}


async def ask_all(
    questions: list[Question], folder: Path, home: Path
) -> tuple[int, list[tuple[bool, float]], list[float]]:
    """How many were right; each newly confirmed answer's rightness and seconds; the plain calls' seconds."""
    server = StdioServerParameters(
        command=sys.executable,
        args=["-P", "-m", "toolkiln", "serve", "--quiet", "--data-root", str(folder)],
        env={**os.environ, "TOOLKILN_HOME": str(home)},
    )
    rights, confirmed, plain = 0, [], []
    async with Client(stdio_client(server)) as client:
        for place, question in enumerate(questions):
            started = time.perf_counter()
            reply = await generate(client, question, folder)
            taken = time.perf_counter() - started
            right = reply.result is not None and is_right(question, reply.result)
            rights += right
            if reply.verification == "confirmed" and reply.status == "promoted":
                confirmed.append((right, taken))
            outcome = f"{'right' if right else 'WRONG'}, {reply.status}, {reply.verification}"
            print(f"{question.id}: {outcome}, {taken:.1f} s", flush=True)
            if (place + 1) % BLOCK == 0 or place + 1 == len(questions):
                block = questions[place - place % BLOCK : place + 1]
                plain += await asyncio.to_thread(plain_seconds, block[::3], folder)
    return rights, confirmed, plain


def plain_seconds(questions: list[Question], folder: Path) -> list[float]:
    taken = []
    with closing(open_model(load_settings())) as model:
        for question in questions:
            types = pd.read_csv(table_path(question, folder)).dtypes.astype(str).to_dict()
            request = (
                f"A pandas DataFrame df has the columns {json.dumps(types)}.\n"
                f"Write a Python function run(df) that answers: {question.text}\nReply with code only."
            )
            taken.append(model.complete(Prompt("coding", [{"role": "user", "content": request}])).seconds)
    return taken


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("questions", type=Path, help="a file for `toolkiln eval`, over CSV tables")
    parser.add_argument("--home", type=Path, help="an empty folder in which to keep the tools and records")
    options = parser.parse_args()
    questions = load_questions(options.questions)[: 2 if options.quick else None]
    folder = options.questions.resolve().parent
    with scratch() as spare:
        rights, confirmed, plain_calls = asyncio.run(
            ask_all(questions, folder, options.home or spare / "home")
        )
    wrong = sum(not right for right, _ in confirmed)
    print(f"{rights} of {len(questions)} right; {len(confirmed)} confirmed, {wrong} of them wrong")
    if not confirmed:
        return 1
    ours = statistics.median(taken for _, taken in confirmed)
    plain = statistics.median(plain_calls)
    print(f"Median to a confirmed answer: {ours:.1f} s; of a plain call: {plain:.1f} s")
    return int(not verdict("Confirmed answer against a plain call", ours / plain, at_most=4))


if __name__ == "__main__":
    raise SystemExit(main())
