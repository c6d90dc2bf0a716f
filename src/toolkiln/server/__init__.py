"""The MCP server: the only part of Toolkiln that imports FastMCP.

A call goes from a transport (`stdio`, `http`) through `tool_list` to one of the `handlers` or
`job_handlers`, which calls `Kiln`. `results` turns the reply into an MCP result.
"""
