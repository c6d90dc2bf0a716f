"""The sandbox, registry and model of one home, each opened on first use."""

import threading
import weakref

from toolkiln.disk import make_private
from toolkiln.llm import open_model
from toolkiln.llm.protocol import Model
from toolkiln.registry import Registry
from toolkiln.sandbox.protocol import Sandbox
from toolkiln.settings import Settings, load_settings


class Services:
    """What one home needs to run. A sandbox or model that is passed in is its owner's to close."""

    def __init__(
        self, settings: Settings, *, sandbox: Sandbox | None = None, model: Model | None = None
    ) -> None:
        make_private(settings.home)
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
                from toolkiln.sandbox.host.sandbox import HostSandbox

                self._sandbox = HostSandbox(self.settings)
                self._opened.append(self._sandbox)
            return self._sandbox

    def missing_sandbox(self) -> str | None:
        if self._sandbox is not None and self._sandbox not in self._opened:
            return None
        from toolkiln.sandbox.host.modes import missing_sandbox

        return missing_sandbox(self.settings)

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
            _close_all(self._opened)


_MAX_SHARED = 4
_shared: list[Services] = []
_shared_lock = threading.Lock()


def shared_services() -> Services:
    """The process-wide services for the settings now in force, for callers that cannot close their own."""
    settings = load_settings()
    with _shared_lock:
        found = next((services for services in _shared if services.settings == settings), None)
        if found is None:
            found = Services(settings)
            # Closed once nothing holds it, since an older set may still be serving a call.
            weakref.finalize(found, _close_all, found._opened)
        else:
            _shared.remove(found)
        _shared.append(found)
        del _shared[:-_MAX_SHARED]
        return found


def _close_all(opened: list[Sandbox | Model | Registry]) -> None:
    while opened:
        opened.pop().close()
