"""The export file: tools' names, questions and source, and nothing of the data or the machine."""

import json
import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from toolkiln.errors import InputError
from toolkiln.tools.tool import ToolVersion

FORMAT = 1
MAX_BUNDLE_BYTES = 64 * 2**20
# The folders of an absolute path, which leaves its file name. One '/' alone is more often a division.
_FOLDERS = re.compile(
    r"""(?<![^\s"'(=`])(?:~/(?:[^\s/]+/)*|(?:file://)?/(?:[^\s/]+/)+|(?:[A-Za-z]:|\\)[\\/](?:[^\s\\/]+[\\/])*)"""
)


class SharedTool(BaseModel):
    name: str
    description: str = ""
    question: str = Field(min_length=1)
    source: str
    libraries: dict[str, str] = Field(default_factory=dict)


class Bundle(BaseModel):
    kind: Literal["toolkiln-tools"]
    format: int
    tools: list[SharedTool]


def shareable(tool: ToolVersion) -> SharedTool:
    """Leaves out checks and evidence, which quote results and name files."""

    def without_folders(text: str) -> str:
        return _FOLDERS.sub("", without_data_folder(text))

    def without_data_folder(text: str) -> str:
        checked_on = tool.evidence.data_path
        return text.replace(checked_on, Path(checked_on).name) if checked_on else text

    return SharedTool(
        name=tool.name,
        description=without_folders(tool.description),
        question=without_folders(tool.question) or tool.name,
        source=without_data_folder(tool.source),  # No wider: a literal like "/a/b" may be a cell's value.
        libraries=tool.libraries,
    )


def bundle_text(tools: list[ToolVersion]) -> str:
    bundle = Bundle(kind="toolkiln-tools", format=FORMAT, tools=[shareable(tool) for tool in tools])
    return bundle.model_dump_json(indent=1) + "\n"


def read_shared(path: Path) -> list[SharedTool]:
    """The tools of an export file, or the one tool of a .py file."""
    text = _text_of(path)
    if path.suffix.lower() == ".py":
        name = re.sub(r"_v\d+$", "", path.stem)
        return [SharedTool(name=name, question=f"Run {name}", source=text)]
    try:
        content = json.loads(text)
        found = content.get("format") if isinstance(content, dict) else None
        if isinstance(found, int) and found > FORMAT:
            raise InputError(
                f"{path} was exported by a newer Toolkiln (format {found}). "
                "Install that version here, from its folder, wheel or git URL."
            )
        return Bundle.model_validate_json(text).tools
    except (ValueError, RecursionError) as error:
        cause = "it is not JSON"
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc'])) or 'content'}: {first['msg']}"
        raise InputError(
            f"{path} is not a Toolkiln export ({cause}). "
            "Give a file from `toolkiln export`, or a tool's .py file."
        ) from None


def _text_of(path: Path) -> str:
    try:
        if not path.is_file():
            raise InputError(
                f"{path} is not a file. Give a file from `toolkiln export`, or a tool's .py file."
            )
        if path.stat().st_size > MAX_BUNDLE_BYTES:
            raise InputError(f"{path} is over {MAX_BUNDLE_BYTES // 2**20} MB. Export fewer tools at a time.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Give a file from `toolkiln export`.") from None
