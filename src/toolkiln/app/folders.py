"""Exports tools to a folder of files that suit git, and reads one. The same tools give the same bytes."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from toolkiln.app.cases import if_unchanged
from toolkiln.app.export_files import Arrival, SharedTool, shareable, text_of
from toolkiln.disk import replace_file, replacing
from toolkiln.errors import InputError, StorageError
from toolkiln.registry.definitions import DEFINITIONS_FILE, Definitions, Kind, as_yaml, from_yaml
from toolkiln.registry.history import hash_of
from toolkiln.services import Services
from toolkiln.sources.locate import open_inputs
from toolkiln.tools.baseline import Baseline
from toolkiln.tools.data import ReadOptions
from toolkiln.tools.review import Case, Review
from toolkiln.tools.tool import MAIN_TABLE, Provenance, Testimony, ToolVersion, Verification
from toolkiln.wording import listed

FORMAT = 1
_MARK = "toolkiln.yaml"


class SharedTable(BaseModel):
    sha256: str
    read_options: ReadOptions = ReadOptions()
    file: str | None = None  # In the folder's data/, if the data was asked for.


class Metadata(BaseModel):
    """`NAME.yaml`, less what `SharedTool` has."""

    code_sha256: str  # Of the code that the rest was earned by.
    verification: Verification = "unconfirmed"
    witnesses: list[Testimony] = Field(default_factory=list)
    checks: dict[str, bool] = Field(default_factory=dict)
    data: dict[str, SharedTable] = Field(default_factory=dict)
    definitions: dict[str, str] = Field(default_factory=dict)
    review: Review | None = None


def export_folder(
    services: Services,
    tools: list[ToolVersion],
    folder: Path,
    *,
    whole: bool,
    with_data: bool,
    overwrite: bool,
) -> list[str]:
    """Returns a note on whatever was left out or left alone. It never removes a file or a term."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder.")
    if Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(services.settings.home)):
        raise InputError(f"{folder} is in Toolkiln's own home. Choose another folder.")
    used = {item for tool in tools for item in tool.definitions.items()}
    kinds = [
        kind for kind in services.registry.definitions.kinds() if whole or used & set(kind.terms.items())
    ]
    texts = {_MARK: as_yaml({"kind": "toolkiln-folder", "format": FORMAT})}
    copies: dict[str, Path] = {}
    notes: list[str] = []
    is_export = (folder / _MARK).exists()
    if is_export:
        read_folder(folder)  # Refuses one that is newer or broken.
    for tool in tools:
        shared, metadata = shareable(tool), _metadata(tool)
        if is_export and not overwrite and (path := folder / "tools" / f"{tool.name}.py").exists():
            code, theirs = _digest(text_of(path)), _read_metadata(path)[0]
            if not any(code in _digests(known) for known in services.registry.versions(tool.name)):
                notes.append(
                    f"{path} holds code that this home has never had, and was left. Take it with "
                    "`toolkiln import --replace`, or overwrite it with `--force`."
                )
                continue
            if code in _digests(tool) and code == theirs.code_sha256:
                said, ours = (review.at if review else "" for review in (theirs.review, tool.last_word))
                # A later verdict stays, and so does the evidence of a tool that was only imported.
                if said > ours or (said == ours and tool.provenance and not with_data):
                    continue
                for name, table in theirs.data.items():
                    if name in metadata.data and metadata.data[name].sha256 == table.sha256:
                        metadata.data[name].file = table.file
        if with_data:
            notes += _add_data(services, tool, metadata, copies)
        content = shared.model_dump(mode="json", exclude={"name", "source"})
        content |= metadata.model_dump(mode="json", exclude_none=True, exclude_defaults=True)
        texts |= {f"tools/{tool.name}.py": shared.source, f"tools/{tool.name}.yaml": as_yaml(content)}
    written = [*texts, *copies]
    if not (overwrite or is_export) and (taken := [name for name in written if (folder / name).exists()]):
        raise InputError(
            f"{folder / taken[0]} exists, and is no export. Choose another folder, or use `--force`."
        )
    try:
        notes += _add_terms(services, Definitions(folder / DEFINITIONS_FILE), kinds)
        for name, text in texts.items():
            if not (folder / name).is_file() or (folder / name).read_bytes() != text.encode():
                replace_file(folder / name, text.encode())
        for name, source in copies.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with replacing(folder / name) as draft:
                shutil.copyfile(source, draft)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another place.") from None
    return notes


def _add_terms(services: Services, theirs: Definitions, kinds: list[Kind]) -> Iterator[str]:
    for kind in theirs.kinds():
        own = services.registry.definitions.terms_of(kind.columns)
        if own and (other := [term for term in kind.terms if term not in own]):
            yield f"{theirs.path} also defines {listed(other)}. If that should go, remove it there."
    theirs.merge(kinds)


def _digest(source: str) -> str:
    return hash_of(source.replace("\r\n", "\n"))  # Git may change the line ends.


def _digests(tool: ToolVersion) -> set[str]:
    """Of its code as it is exported, and as it was imported."""
    return {_digest(shareable(tool).source), tool.provenance.source_hash if tool.provenance else ""}


def _data_of(tool: ToolVersion) -> Case | Baseline | None:
    return (tool.last_word.case if tool.last_word else None) or tool.baseline


def _metadata(tool: ToolVersion) -> Metadata:
    """Without the details of checks and evidence, which quote results and name folders."""
    data, review = _data_of(tool), tool.last_word
    earned = tool.provenance if tool.provenance and tool.verification == "unconfirmed" else tool
    return Metadata(
        code_sha256=_digest(shareable(tool).source),
        verification=earned.verification,
        witnesses=earned.witnesses,
        checks={check.name: check.passed for check in tool.checks},
        data={
            name: SharedTable(sha256=digest, read_options=data.options.get(name, ReadOptions()))
            for name, digest in data.hashes.items()
        }
        if data
        else {},
        definitions=tool.definitions,
        review=review and review.model_copy(update={"case": review.case and review.case.shareable()}),
    )


def _add_data(
    services: Services, tool: ToolVersion, metadata: Metadata, copies: dict[str, Path]
) -> Iterator[str]:
    inputs = if_unchanged(services, _data_of(tool), None)
    if inputs is None:
        yield f"The data of {tool.name} has changed or is gone, and was left out."
    elif any(source.kind != "file" for source in inputs.sources):
        yield f"The data of {tool.name} is not in plain files, and was left out."
    else:
        for name, source in {MAIN_TABLE: inputs.data, **inputs.tables}.items():
            table = metadata.data[name]
            table.file = f"{table.sha256[:12]}/{source.path.name}"
            copies[f"data/{table.file}"] = source.path


def read_folder(folder: Path) -> tuple[list[Path], list[Kind]]:
    """The tools' source files, and the definitions."""
    if not (folder / _MARK).is_file():
        raise InputError(
            f"{folder} has no {_MARK}, so it is no export. Give one from `toolkiln export --folder`."
        )
    found = _mapping(folder / _MARK).get("format")
    if found != FORMAT:
        raise InputError(
            f"{folder} was exported by a newer Toolkiln (format {found}). Install that version here, "
            "from its folder, wheel or git URL."
        )
    try:
        kinds = Definitions(_inside(folder / DEFINITIONS_FILE, folder)).kinds()
    except StorageError as error:
        raise InputError(str(error)) from None
    return sorted((folder / "tools").glob("*.py")), kinds


def _read_metadata(path: Path) -> tuple[Metadata, SharedTool]:
    folder = path.parent.parent
    source, content = text_of(_inside(path, folder)), _mapping(_inside(path.with_suffix(".yaml"), folder))
    try:
        shared = SharedTool.model_validate(content | {"name": path.stem, "source": source})
        return Metadata.model_validate(content), shared
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{path.with_suffix('.yaml')}: {'.'.join(map(str, first['loc']))}: {first['msg']}."
        ) from None


def read_tool(path: Path) -> Arrival:
    folder, (metadata, shared) = path.parent.parent, _read_metadata(path)
    if review := metadata.review:  # An export has no say in which files are read here.
        review.case = review.case and review.case.shareable()
    provenance = Provenance(verification=metadata.verification, witnesses=metadata.witnesses, review=review)
    tables: dict[str, Any] = {
        name: {"path": _inside(folder / "data" / table.file, folder), "read_options": table.read_options}
        for name, table in metadata.data.items()
        if table.file
    }
    main = tables.pop(MAIN_TABLE, None)
    inputs = open_inputs(main["path"], main["read_options"], tables) if main else None
    if _digest(shared.source) != metadata.code_sha256:
        remark = "Its code was edited after the export, so the exporter's label and verdict do not hold."
        return Arrival(shared, Provenance(), metadata.definitions, inputs, remark)
    return Arrival(shared, provenance, metadata.definitions, inputs)


def _inside(path: Path, folder: Path) -> Path:
    # By its name first: to resolve a path on a share, Windows signs in to its host.
    for resolve in (os.path.abspath, os.path.realpath):
        if not Path(resolve(path)).is_relative_to(resolve(folder)):
            raise InputError(f"{path} leads out of the export's folder.")
    return path


def _mapping(path: Path) -> dict[str, Any]:
    try:
        content = from_yaml(text_of(path).encode(), path)
    except StorageError as error:
        raise InputError(str(error)) from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold keys and their values.")
    return dict(content)
