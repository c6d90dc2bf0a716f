"""Puts one question to PandasAI or smolagents for each line on standard input, for `peers`.

The peer's own Python runs this file, in a scratch folder. So it imports nothing of Toolkiln's.
"""

import functools
import json
import os
import re
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

# smolagents' guide sets this for Ollama. PandasAI's prompts outgrow Ollama's default too.
CONTEXT_TOKENS = 8192
LIBRARIES = ["pandas", "numpy", "scipy", "statsmodels", "sklearn", "matplotlib", "seaborn"]


class GaveUpError(Exception):
    """The peer says that it has no answer."""


def reach_only(url: str) -> None:
    """A small model makes up addresses to read tables from. This stops such mistakes; it is no sandbox."""
    ollama = urlsplit(url)
    port = ollama.port or (443 if ollama.scheme == "https" else 80)
    hosts = {ollama.hostname, *(found[4][0] for found in socket.getaddrinfo(ollama.hostname, port))}

    def refuse_others(event: str, details: tuple) -> None:
        if event in ("socket.getaddrinfo", "socket.connect"):
            address = details[1] if event == "socket.connect" else details
            if address[0] not in hosts or address[1] != port:
                raise OSError("Network is unreachable")

    sys.addaudithook(refuse_others)


def tell_of_each_call(tell: Callable[[dict], None]) -> None:
    """Both peers call the model through LiteLLM. Their calls show how far one got before its time ran out."""
    import litellm

    complete = litellm.completion

    def telling(*arguments: object, **keywords: object) -> object:
        response = complete(*arguments, **keywords)
        tell({"call": {"read": response.usage.prompt_tokens, "text": response.choices[0].message.content}})
        return response

    litellm.completion = telling


def pandasai(model: str, url: str, table: Path) -> Callable[[str], object]:
    import pandas as pd
    import pandasai as pai
    from pandasai_litellm.litellm import LiteLLM

    pai.config.set({"llm": LiteLLM(model=f"ollama_chat/{model}", api_base=url, num_ctx=CONTEXT_TOKENS)})
    # It refuses some file names, which its user would simply change.
    table = table.rename(table.with_stem("_".join(re.findall("[a-z0-9]+", table.stem.lower()))))

    # Read on the first asking, so that a table it refuses counts as no answer and the run goes on.
    @functools.cache
    def frame() -> pai.DataFrame:
        return pai.read_csv(str(table)) if table.suffix == ".csv" else pai.DataFrame(pd.read_parquet(table))

    def ask(question: str) -> object:
        response = frame().chat(question)
        if response.type == "error":
            raise GaveUpError(response.error)
        return response.value

    return ask


def smolagents(model: str, url: str, table: Path) -> Callable[[str], object]:
    import pandas as pd
    from smolagents import CodeAgent, LiteLLMModel

    reader = "read_csv" if table.suffix == ".csv" else "read_parquet"
    frame = getattr(pd, reader)(table)
    agent = CodeAgent(
        tools=[],
        model=LiteLLMModel(f"ollama_chat/{model}", api_base=url, num_ctx=CONTEXT_TOKENS),
        additional_authorized_imports=[f"{name}.*" for name in LIBRARIES],
    )
    # Its long system prompt is the same for every question, so a user's Ollama would have it cached.
    agent.model.generate(agent.memory.system_prompt.to_messages(), max_tokens=1)

    def ask(question: str) -> object:
        # A small model reads a file although it is handed `df`, and makes up the name unless told.
        # Printing a table hides its middle columns, and the agent is shown only that.
        task = (
            f"{question}\nThe table is the pandas DataFrame `df = pd.{reader}({table.name!r})`, "
            f"with the columns {list(frame.columns)}."
        )
        return agent.run(task, additional_args={"df": frame.copy()})

    return ask


def plain(answer: object) -> object:
    """JSON values. A table becomes its rows, each led by its label unless that is just a row number."""
    import pandas as pd

    if isinstance(answer, pd.Series | pd.DataFrame):
        numbered = answer.index.names == [None] and answer.index.dtype.kind == "i"
        table = pd.DataFrame(answer).reset_index(drop=numbered, allow_duplicates=True).head(1000)
        rows = json.loads(table.to_json(orient="values", double_precision=15, default_handler=str))
        return {"table": {"columns": list(map(str, table.columns)), "rows": rows}}
    if isinstance(answer, dict):
        return {str(name): plain(part) for name, part in answer.items()}
    if isinstance(answer, list | tuple | set):
        return [plain(part) for part in answer]
    if hasattr(answer, "tolist"):
        return plain(answer.tolist())
    return answer if isinstance(answer, bool | int | float | None) else str(answer)


def drew_a_chart() -> bool:
    pyplot = sys.modules.get("matplotlib.pyplot")
    return bool(pyplot and pyplot.get_fignums()) or any(Path().rglob("*.png"))


def main(peer: str, model: str, url: str, table: str) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Both peers print as they go.

    def tell(news: dict) -> None:
        print(json.dumps(news), file=replies)

    reach_only(url)
    tell_of_each_call(tell)
    ask = {"PandasAI": pandasai, "smolagents": smolagents}[peer](model, url, Path(table))
    tell({"ready": True})
    for line in sys.stdin:
        try:
            reply = {"answer": plain(ask(json.loads(line))), "chart": drew_a_chart()}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {str(error)[-300:]}"}
        tell(reply)


if __name__ == "__main__":
    main(*sys.argv[1:])
