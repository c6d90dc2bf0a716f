"""Chat through the private Ollama, whose port changes each time it starts."""

from collections.abc import Iterator
from contextlib import contextmanager

from toolkiln.llm.errors import NoModelError
from toolkiln.llm.ollama import OllamaProvider
from toolkiln.llm.private.folder import Folder
from toolkiln.llm.private.lease import leased
from toolkiln.llm.protocol import Completion, Prompt, Role
from toolkiln.llm.provider import ROLES
from toolkiln.settings.llm import LlmSettings, ModelNames
from toolkiln.tools.cancel import Cancel


class PrivateProvider:
    def __init__(self, folder: Folder, settings: LlmSettings) -> None:
        self._folder = folder
        self._settings = settings
        self._current: tuple[tuple[str, ModelNames], OllamaProvider] | None = None

    @property
    def where(self) -> str:
        return f"the private Ollama in {self._folder.root}"

    def name(self, role: Role, cancel: Cancel) -> str:
        imported = list(self._folder.imported())
        named = getattr(self._settings.models, role)
        if not imported:
            raise NoModelError(f"There is no model in {self.where}. Run `toolkiln setup`.")
        if named and not {named, f"{named}:latest"} & set(imported):
            raise NoModelError(
                f"llm.models.{role} names {named!r}, but {self.where} has only {', '.join(imported)}. "
                f"Unset that key, or start your own Ollama and run `ollama pull {named}`."
            )
        return str(named or imported[-1])

    def check(self, cancel: Cancel) -> None:
        with self._server(cancel) as server:
            server.check(cancel)

    def complete(self, prompt: Prompt, cancel: Cancel) -> Completion:
        with self._server(cancel) as server:
            return server.complete(prompt, cancel)

    def close(self) -> None:
        """Leaves the server running: other processes may be using it, and it ends by itself."""
        if self._current:
            self._current[1].close()

    @contextmanager
    def _server(self, cancel: Cancel) -> Iterator[OllamaProvider]:
        names = ModelNames(**{role: self.name(role, cancel) for role in ROLES})
        with leased(self._folder, self._settings.keep_alive_seconds, cancel) as url:
            current = self._current
            if current is None or current[0] != (url, names):
                settings = self._settings.model_copy(update={"models": names, "api_key": None})
                advice = f"Its log is {self._folder.log}."
                current = self._current = ((url, names), OllamaProvider(url, settings, advice))
            try:
                yield current[1]
            except NoModelError:
                raise NoModelError(
                    f"A model's files are missing from {self._folder.models}. Run `toolkiln setup --force`."
                ) from None
