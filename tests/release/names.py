"""Collects the names that programs rely on. `python -m tests.release.names` prints them, to pin a release."""

import asyncio
import inspect
import json
import pkgutil
import typing

import typer
from jinja2 import meta
from jinja2.sandbox import SandboxedEnvironment
from mcp import Client
from pydantic import BaseModel

from toolkiln import Kiln, errors, kit
from toolkiln.cli.commands import COMMANDS, build_app
from toolkiln.pipeline import ToolGeneratorState
from toolkiln.prompts.rendering import BUILT_IN
from toolkiln.server.build import build_server
from toolkiln.settings import Settings
from toolkiln.tools.data import ReadOptions
from toolkiln.tools.reply import Reply

CALLABLES = """
    toolkiln:Kiln toolkiln.running:reply_text toolkiln.tools.cancel:Cancel.request
    toolkiln.pipeline:build_graph toolkiln.pipeline:run_pipeline
    toolkiln.integration:apply_child_output toolkiln.integration:as_langchain_tools
    toolkiln.integration:build_child_input toolkiln.integration:code_executor
    toolkiln.integration:tool_generator_node
    toolkiln.llm:open_model toolkiln.llm.parsing:extract_code
    toolkiln.llm.protocol:Model.complete toolkiln.llm.protocol:Prompt
    toolkiln.app.embedded:EmbeddedTool toolkiln.app.embedded:EmbeddedTool.call
    toolkiln.server.access:Access toolkiln.server.access:Access.inputs
""".split()  # noqa: SIM905


def signatures():
    methods = [f"toolkiln:Kiln.{name}" for name in vars(Kiln) if not name.startswith("_")]
    functions = [f"toolkiln.kit:{name}" for name in kit.__all__ if inspect.isfunction(getattr(kit, name))]
    return {name: parameters_of(name) for name in [*CALLABLES, *methods, *functions]}


def parameters_of(name):
    """`*` marks a keyword-only parameter, and `?` an optional one."""
    return " ".join(
        "*" * (each.kind is each.KEYWORD_ONLY) + each.name + "?" * (each.default is not each.empty)
        for each in inspect.signature(pkgutil.resolve_name(name)).parameters.values()
        if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    )


def mcp_names():
    async def listed():
        with Kiln() as kiln:
            async with Client(build_server(kiln)._mcp_server) as client:
                tools = (await client.list_tools()).tools
                templates = (await client.list_resource_templates()).resource_templates
                prompts = (await client.list_prompts()).prompts
        names = {f"tool {tool.name}": _arguments(tool.input_schema) for tool in tools}
        names |= {
            f"prompt {prompt.name}": " ".join(each.name for each in prompt.arguments) for prompt in prompts
        }
        return names | {"resources": " ".join(template.uri_template for template in templates)}

    return asyncio.run(listed())


def _arguments(schema):
    return " ".join(name + "?" * (name not in schema.get("required", ())) for name in schema["properties"])


def commands():
    found = typer.main.get_command(build_app(list(COMMANDS))).commands
    return {
        name: " ".join(
            word + "?" * (not option.required)
            for option in command.params
            for word in [*option.opts, *option.secondary_opts]
        )
        for name, command in found.items()
    }


def fields():
    return {
        "settings": " ".join(_dotted(Settings)),
        "reply": " ".join(_dotted(Reply)),
        "read_options": " ".join(_dotted(ReadOptions)),
        "graph state": " ".join(key for key in ToolGeneratorState.__annotations__ if "toolkiln_" not in key),
    } | {
        f"error {name}": " ".join(
            base.__name__ for base in kind.__mro__ if base.__module__ == errors.__name__
        )
        for name, kind in vars(errors).items()
        if isinstance(kind, type) and issubclass(kind, errors.ToolkilnError)
    }


def _dotted(model, prefix=""):
    for name, field in model.model_fields.items():
        yield prefix + name
        for kind in (field.annotation, *typing.get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from _dotted(kind, f"{prefix}{name}.")


def templates():
    environment = SandboxedEnvironment()
    environment.filters.update(quoted=str, plain=str)
    return {
        path.name: " ".join(sorted(meta.find_undeclared_variables(environment.parse(path.read_text()))))
        for path in sorted(BUILT_IN.glob("*.jinja"))
    }


COLLECTORS = {collect.__name__: collect for collect in (signatures, mcp_names, commands, fields, templates)}

if __name__ == "__main__":
    print(json.dumps({kind: collect() for kind, collect in COLLECTORS.items()}, indent=1))
