"""Language models: Ollama's native API and OpenAI-compatible endpoints."""

from toolkiln.llm.errors import PromptTooLongError
from toolkiln.llm.protocol import Completion, Message, Model, Prompt, Role
from toolkiln.settings import Settings

__all__ = ["Completion", "Message", "Model", "Prompt", "PromptTooLongError", "Role", "open_model"]


def open_model(settings: Settings) -> Model:
    """Touches no network until the model is first used."""
    from toolkiln.llm.client import ChatModel

    return ChatModel(settings)
