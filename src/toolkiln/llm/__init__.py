"""Language models: Ollama's native API and OpenAI-compatible endpoints."""

from toolkiln.llm import protocol
from toolkiln.settings import Settings


def open_model(settings: Settings) -> protocol.Model:
    """Touches no network until the model is first used."""
    from toolkiln.llm.client import ChatModel

    return ChatModel(settings)
