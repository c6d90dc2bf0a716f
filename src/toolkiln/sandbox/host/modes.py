"""Chooses how to confine code, and trusts no choice before its self-test has passed."""

import logging
import os
import platform
import sys
from collections.abc import Callable
from contextlib import closing

from toolkiln.disk import check_room, storage_errors
from toolkiln.errors import SandboxError
from toolkiln.sandbox.host.advice import refusal
from toolkiln.sandbox.host.launchers.forked import ForkedWorkers
from toolkiln.sandbox.host.launchers.local import LocalLauncher
from toolkiln.sandbox.host.launchers.piped import PipedWorkers
from toolkiln.sandbox.host.launchers.processes import Confinement, WorkerSetup
from toolkiln.sandbox.host.selftest import run_self_test
from toolkiln.sandbox.host.task import Launcher
from toolkiln.sandbox.host.wsl import windows_drives
from toolkiln.sandbox.worker.confinement.seccomp import ARCHITECTURES
from toolkiln.settings import Settings
from toolkiln.tools.cancel import Cancel

logger = logging.getLogger(__name__)


def prepare_sandbox(settings: Settings, progress: Callable[[str], None]) -> str:
    """Builds the Docker image if Docker will be used, runs the self-test, and describes the mode in force."""
    with storage_errors(settings.sandbox_workspace):
        launcher = choose_launcher(settings, Cancel(), progress)
    launcher.close()
    return launcher.description


def choose_launcher(
    settings: Settings, cancel: Cancel, progress: Callable[[str], None] | None = None
) -> Launcher:
    """The launcher for the configured mode. A missing Docker image is built only if `progress` is given."""
    mode = settings.sandbox.mode
    if mode == "unconfined":
        return _unconfined(settings)
    reasons = []
    for name in _candidates(mode):
        try:
            if name == "subprocess":
                launcher = _subprocess(settings, cancel)
            else:
                launcher = _docker(settings, cancel, progress)
        except SandboxError as error:
            check_room(settings.sandbox_workspace)
            reasons.append(f"Mode '{name}': {error}")
        else:
            logger.info("%s", " ".join([*reasons, f"Sandbox in force: {launcher.description}."]))
            return launcher
    raise refusal(reasons, sys.platform)


def missing_sandbox(settings: Settings) -> str | None:
    """The refusal that a call would get for want of something to install. No self-test is run."""
    if settings.sandbox.mode == "unconfined":
        return None
    reasons = []
    for name in _candidates(settings.sandbox.mode):
        try:
            if name == "subprocess":
                _native_confinement()
            else:
                _require_image(settings)
        except SandboxError as error:
            reasons.append(f"Mode '{name}': {error}")
        else:
            return None
    return str(refusal(reasons, sys.platform))


def _candidates(mode: str) -> tuple[str, ...]:
    return ("subprocess", "docker") if mode == "auto" else (mode,)


def _setup(settings: Settings, confinement: Confinement) -> WorkerSetup:
    return WorkerSetup(
        workspace=settings.sandbox_workspace,
        font_cache=settings.cache_dir / "matplotlib",
        libraries=settings.sandbox.allowed_libraries,
        confinement=confinement,
        on_demand=confinement != "none",  # Unconfined code has effects, so it should run only once.
    )


def _unconfined(settings: Settings) -> Launcher:
    setup = _setup(settings, "none")
    workers = ForkedWorkers(setup) if os.name == "posix" else PipedWorkers(setup)
    return LocalLauncher(workers, "unconfined: limits on time, memory and output, but NOT isolated")


def _native_confinement() -> tuple[Confinement, str]:
    """What this system itself offers, and its name."""
    if sys.platform == "linux":
        from toolkiln.sandbox.worker.confinement.linux import landlock_version

        if platform.machine() not in ARCHITECTURES or sys.maxsize < 2**32:
            raise SandboxError("it needs a 64-bit Python on x86-64 or arm64.")
        if not (version := landlock_version()):
            raise SandboxError("this kernel has no Landlock, or it is turned off.")
        return "landlock", f"Landlock (version {version}), seccomp"
    if sys.platform == "darwin":
        return "seatbelt", "Seatbelt"
    raise SandboxError("it needs Linux or macOS.")


def _subprocess(settings: Settings, cancel: Cancel) -> Launcher:
    confinement, means = _native_confinement()
    setup = _setup(settings, confinement)
    launcher = LocalLauncher(
        ForkedWorkers(setup), f"subprocess: {means} and resource limits; self-test passed"
    )
    try:
        if found := run_self_test(launcher, setup.workspace, cancel, windows_drives()):
            raise SandboxError(f"its self-test failed: {'; '.join(found)}.")
    except BaseException:
        launcher.close()
        raise
    return launcher


def _require_image(settings: Settings) -> None:
    from toolkiln.sandbox.host.containers.image import connect, ensure_image

    with closing(connect()) as api:
        ensure_image(api, settings.sandbox, None)


def _docker(settings: Settings, cancel: Cancel, progress: Callable[[str], None] | None) -> Launcher:
    from toolkiln.sandbox.host.containers.image import connect
    from toolkiln.sandbox.host.containers.launcher import DockerLauncher

    return DockerLauncher(settings, connect(), cancel, progress)
