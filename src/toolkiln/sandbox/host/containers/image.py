"""Reaches the Docker engine, and finds or builds the image."""

import hashlib
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

from docker.errors import DockerException, ImageNotFound

import docker
from toolkiln.errors import SandboxError
from toolkiln.settings.sections import DATA_LIBRARIES, SandboxSettings

DISTRIBUTIONS = (
    *("charset-normalizer", "duckdb", "filelock", "matplotlib", "numpy", "pandas", "pyarrow", "pydantic"),
    *("jinja2", "lxml", "pyreadstat", "xlrd", "xlsxwriter"),
    *("openpyxl", "python-calamine", "scikit-learn", "scipy", "seaborn", "statsmodels"),
)

ENGINE_ERRORS: tuple[type[Exception], ...] = (DockerException, OSError)
if sys.platform == "win32":
    import pywintypes

    ENGINE_ERRORS += (pywintypes.error,)  # What a named pipe raises once Docker Desktop has stopped.


@contextmanager
def engine_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except ENGINE_ERRORS as error:
        cause = getattr(error, "explanation", None) or error
        raise SandboxError(f"Docker could not {doing} ({str(cause)[:300]}).") from None


def connect() -> docker.APIClient:
    try:
        api = docker.from_env(version="auto").api
    except DockerException as error:
        denied = "PermissionError" in str(error) or "(5, 'CreateFile'" in str(error)
        raise SandboxError(
            "this user may not use Docker." if denied else "no Docker engine answers."
        ) from None
    with engine_errors("say what it runs"):
        system = api.version().get("Os")
    if system == "windows":
        api.close()
        raise SandboxError("Docker is set to Windows containers. Switch it to Linux containers.")
    return api


def requirements(options: SandboxSettings) -> list[str]:
    """Pinned to what is installed here, so that a tool gives the same numbers in every mode."""
    names = set(DISTRIBUTIONS)
    if extra := {name.partition(".")[0] for name in options.allowed_libraries} - set(DATA_LIBRARIES):
        providers = metadata.packages_distributions()
        names.update(name for module in extra - {"toolkiln"} for name in providers.get(module, ()))
    return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in sorted(names)]


def ensure_image(
    api: docker.APIClient, options: SandboxSettings, progress: Callable[[str], None] | None
) -> str:
    """Returns the tag, a hash of the recipe, so that an image with other versions is never used."""
    base = options.docker_base_image or f"python:{sys.version_info.major}.{sys.version_info.minor}-slim"
    arguments = {"BASE": base, "REQUIREMENTS": " ".join(requirements(options))}
    recipe = _dockerfile().read_text(encoding="utf-8") + repr(arguments)
    tag = f"toolkiln-sandbox:{hashlib.sha256(recipe.encode()).hexdigest()[:16]}"
    with engine_errors("look for its image"):
        try:
            api.inspect_image(tag)
            return tag
        except ImageNotFound:
            if progress is None:
                raise SandboxError("its image is not built yet; `toolkiln setup` builds it.") from None
    progress(f"Building the Docker image {tag} from {base}. This takes a few minutes, once.")
    with engine_errors("build its image"):
        _build(api, tag, arguments, options.docker_wheels, progress)
    return tag


def _dockerfile() -> Path:
    packaged = Path(__file__).parents[1] / "Dockerfile"
    return packaged if packaged.exists() else Path(__file__).parents[5] / "docker" / "Dockerfile"


def _build(
    api: docker.APIClient,
    tag: str,
    arguments: dict[str, str],
    wheels: Path | None,
    progress: Callable[[str], None],
) -> None:
    with tempfile.TemporaryFile() as context:
        with tarfile.open(fileobj=context, mode="w", dereference=True) as archive:
            archive.add(_dockerfile(), "Dockerfile")
            for wheel in sorted(wheels.glob("*.whl")) if wheels else ():
                archive.add(wheel, wheel.name)
        context.seek(0)
        events = api.build(
            fileobj=context,
            custom_context=True,
            tag=tag,
            buildargs={**arguments, "PIP_OPTIONS": "--no-index" if wheels else ""},
            network_mode="none" if wheels else None,
            rm=True,
            forcerm=True,
            decode=True,
        )
        last_error = ""
        for event in events:
            line = event.get("stream", "").strip()
            if "error" in event:
                raise SandboxError(f"building its image failed: {(last_error or event['error'])[:500]}")
            if "ERROR" in line:
                last_error = line.replace("\x1b[91m", "").replace("\x1b[0m", "").strip()
            elif line.startswith("Step"):
                progress(line.splitlines()[0][:100])
