"""Model failures that callers treat differently."""

from toolkiln.errors import ModelError


class PromptTooLongError(ModelError):
    """The prompt fits no context that the model and the settings allow. A shorter one may work."""


class NoModelError(ModelError):
    """The server answers, but lacks a model to use."""


class UnreachableError(ModelError):
    """Nothing answers at the address."""


class TransientError(ModelError):
    """A full queue, a rate limit or a broken stream: worth another try."""

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RefusedError(ModelError):
    """The server rejected the request itself, so sending it again unchanged cannot help."""

    def __init__(self, message: str, status: int, detail: str) -> None:
        super().__init__(message)
        self.status = status
        self.detail = detail
