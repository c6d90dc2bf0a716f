"""The sandbox, registry and model of one home, each opened on first use."""

import threading

from toolkiln.llm import open_model
from toolkiln.llm.protocol import Model
from toolkiln.registry import Registry
from toolkiln.sandbox import open_sandbox
from toolkiln.sandbox.protocol import Sandbox
from toolkiln.settings import Settings


class Services:
    """A sandbox or model that is passed in stays its owner's to close."""

    def __init__(
        self, settings: Settings, *, sandbox: Sandbox | None = None, model: Model | None = None
    ) -> None:
        self.settings = settings
        self._sandbox = sandbox
        self._model = model
        self._registry: Registry | None = None
        self._opened: list[Sandbox | Model | Registry] = []
        self._lock = threading.Lock()

    @property
    def sandbox(self) -> Sandbox:
        with self._lock:
            if self._sandbox is None:
                self._sandbox = open_sandbox(self.settings)
                self._opened.append(self._sandbox)
            return self._sandbox

    @property
    def model(self) -> Model:
        with self._lock:
            if self._model is None:
                self._model = open_model(self.settings)
                self._opened.append(self._model)
            return self._model

    @property
    def registry(self) -> Registry:
        with self._lock:
            if self._registry is None:
                self._registry = Registry(self.settings)
                self._opened.append(self._registry)
            return self._registry

    def close(self) -> None:
        with self._lock:
            while self._opened:
                self._opened.pop().close()
