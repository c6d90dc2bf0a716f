"""What a node works with: the generation so far, the services, and a way to report progress."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from toolkiln.errors import DataChangedError
from toolkiln.llm.protocol import Completion, Prompt
from toolkiln.pipeline.work import ModelCall, Work
from toolkiln.prompts.rendering import Templates
from toolkiln.question import Reading, read_question
from toolkiln.running.runs import profiles_of
from toolkiln.sandbox.protocol import Call
from toolkiln.services import Services
from toolkiln.sources.file_version import all_pinned
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.data import Inputs, Profile
from toolkiln.tools.reply import Progress, Request
from toolkiln.tools.result import Outcome, Result
from toolkiln.verify.facts import identical


@dataclass
class Step:
    stage: str
    work: Work
    services: Services
    cancel: Cancel
    report: Callable[[Progress], None]

    @property
    def request(self) -> Request:
        assert self.work.request is not None
        return self.work.request

    @cached_property
    def profiles(self) -> dict[str, Profile]:
        # Reuse runs a tool once, so it is spared the hashing when it is tried before the graph.
        inputs = self.request.inputs if self.stage == "match" else self._pinned_inputs()
        return profiles_of(self.services, inputs, self.cancel)

    @cached_property
    def reading(self) -> Reading:
        return read_question(self.request.query, self.profiles)

    @cached_property
    def templates(self) -> Templates:
        return Templates(self.services.settings.prompts_dir)

    def say(self, message: str, provisional: Result | None = None) -> None:
        waiting = self.work.answer.result if self.work.answer else None
        self.report(Progress(stage=self.stage, message=message, provisional=provisional or waiting))

    def complete(self, prompt: Prompt) -> Completion:
        completion = self.services.model.complete(prompt, self.cancel)
        self.work.model_calls.append(
            ModelCall(
                stage=self.stage,
                model=completion.model,
                prompt_tokens=completion.prompt_tokens,
                reply_tokens=completion.reply_tokens,
                seconds=completion.seconds,
            )
        )
        return completion

    def run(self, code: str, perturbation: str | None = None, *, trial: bool = True) -> Outcome:
        """A trial has the validation time limit and leaves no files."""
        inputs = self._pinned_inputs()
        call = Call(
            code=code,
            data=inputs.data,
            tables=inputs.tables,
            arguments=self.request.arguments,
            timeout_seconds=self.services.settings.validation.sandbox_timeout_seconds if trial else None,
            perturbation=perturbation,
            keep_files=not trial,
        )
        return self.services.sandbox.run(call, self.cancel)

    def _pinned_inputs(self) -> Inputs:
        """The first use writes each file's version into the request, and so into every checkpoint."""
        inputs = self.request.inputs
        if not all(source.version for source in (inputs.data, *inputs.tables.values())):
            inputs = all_pinned(inputs)
            self.work.request = self.request.model_copy(update={"inputs": inputs})
            self._check_earlier_results()
        return inputs

    def _check_earlier_results(self) -> None:
        """A checkpoint may hold results and no versions. They stand only if these files give them too."""
        for attempt in self.work.attempts:
            if attempt.code and attempt.result:
                again = self.run(attempt.code).result
                if again is None or not identical(again, attempt.result):
                    raise DataChangedError(
                        f"{self.request.inputs.data.path} no longer gives the results that it gave before "
                        "this work was interrupted. Ask again."
                    )
