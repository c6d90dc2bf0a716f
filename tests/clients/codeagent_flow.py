"""Drives CodeAgent's own `use_mcp_tool`, reading only the text, as its model would.

Usage: python codeagent_flow.py CLIENTS_DIR QUESTION FILE
"""

import json
import re
import runpy
import sys

clients, query, data_path = sys.argv[1:]
# By file: its package imports tools that have nothing to do with MCP, and their dependencies.
use_mcp_tool = runpy.run_path(f"{clients}/python/codeagent/tools/mcp_tools.py")["use_mcp_tool"]
texts = []


def call(tool, arguments):
    texts.append(use_mcp_tool.invoke({"server_name": "toolkiln", "tool_name": tool, "arguments": arguments}))
    return texts[-1]


text = call("generate_tool", json.dumps({"query": query, "data_path": data_path}))
while following := re.search(r"Call `get_job` with `(.*?)`", text):
    text = call("get_job", following[1])
if again := re.search(r"To run it again, call `run_tool` with[^{]*(\{.*\})", text):
    changes = {"data_path": data_path, "arguments": {"column": "bmi"}}
    call("run_tool", json.dumps(json.loads(again[1]) | changes))
    chart = "from toolkiln import kit\nkit.histogram(df, 'age')"
    call("run_code", json.dumps({"code": chart, "data_path": data_path}))
print(json.dumps(texts))
