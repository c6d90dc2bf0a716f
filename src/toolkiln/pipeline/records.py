"""The JSON record that every generation leaves, rewritten after each step."""

import json
import logging
from pathlib import Path
from typing import Any

from toolkiln.pipeline.work import Work
from toolkiln.registry.disk import replacing
from toolkiln.settings import Settings

FORMAT = 1
_log = logging.getLogger(__name__)


def record_path(work: Work, settings: Settings) -> Path:
    folder = "active" if work.reply and work.reply.tool else "draft"
    return settings.output_dir / folder / f"{work.id}.json"


def save_record(work: Work, settings: Settings) -> None:
    path = record_path(work, settings)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(_record(work), indent=2, ensure_ascii=False)
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8", errors="replace")
        if path.parent.name == "active":
            (settings.output_dir / "draft" / path.name).unlink(missing_ok=True)
    except OSError as error:
        # An answer is worth more than its record.
        _log.warning("Could not write the record %s: %s", path, error.strerror)
        if work.reply:
            work.reply.record_path = None


def _record(work: Work) -> dict[str, Any]:
    state, attempt = work.model_dump(mode="json"), work.main_attempt
    reply = state["reply"] or {}
    return {
        "format": FORMAT,
        "id": work.id,
        "question": work.question,
        "data_path": str(work.request.inputs.data.path) if work.request else None,
        "inputs": state["request"]["inputs"] if work.request else None,
        "status": reply.get("status", "running"),
        "reason": reply.get("reason"),
        "tool": reply.get("tool"),
        "verification": reply.get("verification"),
        "evidence": reply.get("evidence"),
        "intent": state["intent"],
        "spec": state["spec"],
        "code": work.staged.source if work.staged else attempt and attempt.code,
        "edits": work.edits,
        "attempts": state["attempts"],
        "report": reply.get("checks", []),
        "result": reply.get("result"),
        "model_calls": state["model_calls"],
        "timings": {stage: round(seconds, 4) for stage, seconds in work.timings.items()},
    }
