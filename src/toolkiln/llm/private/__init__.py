"""An Ollama of Toolkiln's own, in the user cache, for machines that have none."""

from toolkiln.llm.private.folder import Folder

__all__ = ["Folder"]
