"""An MCP server written by `toolkiln export --server`.

Start it with `python THIS_FILE`; it speaks MCP over stdio and needs `pip install toolkiln`, but no model.
Each tool's source is only data here: it runs in Toolkiln's sandbox, never in this process.
"""

from typing import Any

from fastmcp import FastMCP
from fastmcp.tools import Tool, ToolResult

from toolkiln import Kiln, ToolkilnError
from toolkiln.app.embedded import EmbeddedTool
from toolkiln.server.access import Access

TOOLS = [
    EmbeddedTool(
        name='units_in',
        version=1,
        description='What is the total of units in the north region?',
        source=(
            '"""What is the total of units in the north region?"""\n'
            '\n'
            'def run(df, filter_column: str = "region", column: str = "units", region: str = "north"):\n'
            '    return df.loc[df[filter_column] == region, column].sum()\n'
        ),
        parameters=[{'name': 'filter_column',
          'type': 'string',
          'default': 'region',
          'description': 'Name of the column.',
          'role': 'column'},
         {'name': 'column',
          'type': 'string',
          'default': 'units',
          'description': 'Name of the numeric column.',
          'role': 'column',
          'needs': 'number'},
         {'name': 'region',
          'type': 'string',
          'default': 'north',
          'description': 'Value to match in the column that `filter_column` names.',
          'role': 'category',
          'of_parameter': 'filter_column'}],
        contract=[],
        failed_checks=[],
    ),
]


def build_server(kiln: Kiln) -> FastMCP:
    access = Access(kiln.settings)
    by_name = {tool.name: tool for tool in TOOLS}

    class SandboxedTool(Tool):
        async def run(self, arguments: dict[str, Any]) -> ToolResult:
            try:
                text, structured = await by_name[self.name].call(kiln, arguments, access.inputs)
            except ToolkilnError as error:
                return ToolResult(content=str(error), is_error=True)
            return ToolResult(content=text, structured_content=structured)

    server = FastMCP('units_in')
    for tool in TOOLS:
        server.add_tool(SandboxedTool(name=tool.name, description=tool.description, parameters=tool.input_schema))
    return server


if __name__ == "__main__":
    with Kiln() as opened:
        build_server(opened).run(show_banner=False)
