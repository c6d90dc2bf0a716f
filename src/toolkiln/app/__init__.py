"""The Python API, which the command line and the MCP server are built on."""

from toolkiln.app.inspection import Inspection, inspection_text
from toolkiln.app.kiln import Kiln

__all__ = ["Inspection", "Kiln", "inspection_text"]
