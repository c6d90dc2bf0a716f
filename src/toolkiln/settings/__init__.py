"""Settings: `config.yaml` in the home, overridden by `TOOLKILN_SECTION__KEY` variables."""

import os
import typing
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field, ValidationError

from toolkiln.errors import SettingsError, did_you_mean
from toolkiln.settings.folders import default_cache, default_home, require_local
from toolkiln.settings.sections import (
    DataSettings,
    JobSettings,
    LlmSettings,
    LoggingSettings,
    PathSettings,
    RetentionSettings,
    SandboxSettings,
    Section,
    ServerSettings,
    ValidationSettings,
)

PREFIX = "TOOLKILN_"


class Settings(Section):
    """All the sections, and the paths that follow from them."""

    home: Path
    cache_dir: Path = Field(default_factory=default_cache)
    llm: LlmSettings = Field(default_factory=LlmSettings)
    validation: ValidationSettings = Field(default_factory=ValidationSettings)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    data: DataSettings = Field(default_factory=DataSettings)
    paths: PathSettings = Field(default_factory=PathSettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    server: ServerSettings = Field(default_factory=ServerSettings)
    jobs: JobSettings = Field(default_factory=JobSettings)
    logging: LoggingSettings = Field(default_factory=LoggingSettings)

    @property
    def draft_dir(self) -> Path:
        return self.paths.draft_dir or self.home / "tools" / "draft"

    @property
    def staged_dir(self) -> Path:
        return self.paths.staged_dir or self.home / "tools" / "staged"

    @property
    def active_dir(self) -> Path:
        return self.paths.active_dir or self.home / "tools" / "active"

    @property
    def registry_listing(self) -> Path:
        return self.paths.registry or self.home / "registry.json"

    @property
    def sandbox_workspace(self) -> Path:
        return self.paths.sandbox_workspace or self.home / "sandbox"

    @property
    def prompts_dir(self) -> Path:
        return self.paths.prompts_dir or self.home / "prompts"

    @property
    def export_dir(self) -> Path:
        return self.paths.export_dir or self.home / "exports"

    @property
    def output_dir(self) -> Path:
        """Holds `active` and `draft` (records), `plots`, `tables` and `results`."""
        return self.home / "output"

    @property
    def results_dir(self) -> Path:
        return self.output_dir / "results"

    @property
    def table_cache(self) -> Path:
        return self.sandbox_workspace / "tables"

    @property
    def log_file(self) -> Path:
        return self.logging.file or self.home / "logs" / "toolkiln.log"


def load_settings(home: str | Path | None = None, overrides: Mapping[str, Any] | None = None) -> Settings:
    """`overrides` maps dotted keys, such as `llm.base_url`, to values that win over every other source."""
    # Not pydantic-settings: it ignores a misspelt section, and its errors name no file or variable.
    home_dir = Path(home or os.environ.get("TOOLKILN_HOME") or default_home()).expanduser().resolve()
    require_local(home_dir)
    named = os.environ.get("TOOLKILN_CONFIG")
    config = Path(named).expanduser().resolve() if named else home_dir / "config.yaml"
    if named and not config.is_file():
        raise SettingsError(
            f"TOOLKILN_CONFIG names {config}, which is not a file. Create it or unset the variable."
        )

    known = dict(_key_types(Settings))
    del known["home"]
    tree: dict[str, Any] = {"home": home_dir}
    origins: dict[str, str] = {}
    for origin, key, value in _entries(config, overrides or {}):
        *sections, leaf = key.split(".")
        if typing.get_origin(known.get(".".join(sections))) is dict:  # Its keys are the user's own names.
            leaf = leaf.lower()
        elif key not in known:
            raise SettingsError(_unknown_key(key, origin, known))
        elif typing.get_origin(known[key]) is dict:
            value = _named_values(value, key, origin)
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        value = _coerced(value, known.get(key), config.parent)
        branch[leaf] = branch.get(leaf, {}) | value if isinstance(value, dict) else value
        origins[key] = origin
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(part for part in problem["loc"] if isinstance(part, str))
        where = f" (from {origins[key]})" if key in origins else ""
        raise SettingsError(f"The setting {key}{where} is not valid: {problem['msg']}.") from None


def _entries(config: Path, overrides: Mapping[str, Any]) -> Iterator[tuple[str, str, Any]]:
    """Every (origin, dotted key, value), weakest first."""
    policy = config.parent / "sandbox_policy.yaml"
    for key, value in _flattened(_read_yaml(policy)):
        yield str(policy), "sandbox." + key.removeprefix("sandbox."), value
    for key, value in _flattened(_read_yaml(config)):
        yield str(config), key, value
    for name, text in os.environ.items():
        # `cache_dir` is the one key that has no section.
        is_setting = "__" in name or name.upper() == f"{PREFIX}CACHE_DIR"
        if name.upper().startswith(PREFIX) and is_setting and text != "":
            yield name, name[len(PREFIX) :].lower().replace("__", "."), text
    for key, value in _flattened(overrides):
        yield "the overrides", key, value


def _read_yaml(path: Path) -> Mapping[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        where = f" near line {mark.line + 1}" if mark else ""
        raise SettingsError(f"{path} is not valid YAML{where}. Check its indentation and quotes.") from None
    if content is not None and not isinstance(content, dict):
        raise SettingsError(f"{path} must hold `key: value` pairs, such as `sandbox: {{mode: auto}}`.")
    return content or {}


def _flattened(mapping: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in mapping.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value


def _key_types(section: type[Section], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key, with its type."""
    for name, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from _key_types(field.annotation, f"{prefix}{name}.")
        else:
            yield prefix + name, field.annotation


def _unknown_key(key: str, origin: str, known: Mapping[str, Any]) -> str:
    inside = [name for name in known if name.startswith(key + ".")]
    if inside:
        return f"{key!r} in {origin} is a section, not a value. Its keys are: {', '.join(inside)}."
    return f"Unknown setting {key!r} in {origin}.{did_you_mean(key, known) or ' See docs/settings.md.'}"


def _named_values(text: Any, key: str, origin: str) -> dict[Any, Any]:
    """All the entries of such a key in one variable."""
    with suppress(yaml.YAMLError):
        if isinstance(found := yaml.safe_load(str(text)), dict):
            return found
    raise SettingsError(f"{key!r} in {origin} needs a name for each value, as in {key}.NAME.")


def _coerced(value: Any, annotation: Any, base: Path) -> Any:
    """Splits a list given as text, and anchors relative paths at the config file's folder."""
    if typing.get_origin(annotation) is list:
        (item_type,) = typing.get_args(annotation)
        if isinstance(value, str):
            value = _split(value, os.pathsep if item_type is Path else ",")
        return [_coerced(item, item_type, base) for item in value] if isinstance(value, list) else value
    if Path in (annotation, *typing.get_args(annotation)) and isinstance(value, str | Path):
        return (base / Path(value).expanduser()).resolve()
    return value


def _split(text: str, separator: str) -> Any:
    if not text.lstrip().startswith("["):
        return [part.strip() for part in text.split(separator) if part.strip()]
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:
        return text
