"""Ends every path, failures too, with a reply."""

from toolkiln.pipeline.records import record_path
from toolkiln.pipeline.step import Step
from toolkiln.sources.file_version import has_changed
from toolkiln.tools.reply import Reply

END = "__end__"


def project(step: Step) -> str:
    work = step.work
    if work.reply is None:
        attempt = work.main_attempt
        cancelled = work.failure is not None and work.failure.error == "CancelledError"
        work.reply = Reply(
            status="cancelled" if cancelled else "rejected",
            reason=work.failure.message if work.failure else work.rejection,
            checks=attempt.checks if attempt else [],
            code=attempt.code if attempt else None,
            data_path=str(work.request.inputs.data.path) if work.request else None,
        )
    work.reply.edits = work.edits
    if work.reply.result:
        inputs = step.request.inputs
        work.reply.result.warnings += [
            f"{source.path.name} changed while this ran. The answer and its checks are for the file as it "
            "was at the start; run the tool again for the file as it is now."
            for source in (inputs.data, *inputs.tables.values())
            if source.version and has_changed(source)
        ]
    work.reply.record_path = str(record_path(work, step.services.settings))
    return END
