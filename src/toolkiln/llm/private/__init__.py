"""An Ollama of Toolkiln's own, in the user cache, for machines that have none."""
