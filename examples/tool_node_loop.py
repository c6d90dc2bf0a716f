"""A model and a ToolNode in a loop, with Toolkiln's sandbox running the model's code.

    python examples/tool_node_loop.py "What is the mean age of smokers?" people.csv

With a LangChain chat model, pass `chat_model.bind_tools(tools)` to `build_agent`. So that the example
needs no further package, it uses the model that Toolkiln is set up with.
"""

import argparse
import sys
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.tools import BaseTool
from langgraph.errors import GraphRecursionError
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from toolkiln import Kiln, ToolkilnError
from toolkiln.integration import code_executor
from toolkiln.llm import open_model
from toolkiln.llm.parsing import extract_code
from toolkiln.llm.protocol import Model, Prompt

MOST_STEPS = 8
ROLES = {"system": "system", "human": "user", "ai": "assistant", "tool": "user"}


def build_agent(model: Runnable, tools: list[BaseTool]) -> Any:
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode(tools))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    return graph.compile()


def calling_code_executor(model: Model) -> Runnable:
    """Makes a tool call of each code block, since small local models are poor at tool calling."""

    def reply(messages: list[AnyMessage]) -> AIMessage:
        last = messages[-1]
        if isinstance(last, ToolMessage) and last.status == "success":
            return AIMessage(last.content)  # The numbers as computed, not as a model would retell them.
        turns: Any = [{"role": ROLES[message.type], "content": message.text} for message in messages]
        text = model.complete(Prompt("coding", turns)).text
        code = extract_code(text)
        call = {"name": "code_executor", "args": {"code": code}, "id": f"call_{len(messages)}"}
        return AIMessage(text, tool_calls=[call] if code else [])

    return RunnableLambda(reply)


def answer(question: str, file: str, kiln: Kiln) -> str:
    instructions = (
        f"The pandas DataFrame `df` is loaded, with the columns {kiln.describe(file).names}. "
        "Reply with one Python code block whose last expression answers the question."
    )
    model = open_model(kiln.settings)
    try:
        agent = build_agent(calling_code_executor(model), [code_executor(file, kiln=kiln)])
        messages = [SystemMessage(instructions), HumanMessage(question)]
        return agent.invoke({"messages": messages}, {"recursion_limit": MOST_STEPS})["messages"][-1].text
    finally:
        model.close()


def main() -> None:
    parser = argparse.ArgumentParser(description="Answer a question about a table by running code.")
    parser.add_argument("question")
    parser.add_argument("file")
    given = parser.parse_args()
    try:
        with Kiln() as kiln:
            print(answer(given.question, given.file, kiln))
    except GraphRecursionError:
        sys.exit("The model's code kept failing. Reword the question, or use a larger model.")
    except ToolkilnError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
