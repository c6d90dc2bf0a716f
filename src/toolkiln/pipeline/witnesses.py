"""The built-in witnesses: the caller, another family of model, and the other language."""

from dataclasses import dataclass
from typing import Literal

from toolkiln.llm.protocol import Role, model_info
from toolkiln.pipeline.asking import write_code
from toolkiln.pipeline.generation import Attempt
from toolkiln.pipeline.step import Step, Witness
from toolkiln.tools.tool import Language
from toolkiln.verify.values import is_bare_chart


class Caller:
    """The caller's `check`."""

    def solve(self, step: Step) -> Attempt | None:
        check = step.request.check
        return Attempt(purpose="check", code=check, reply=check) if check else None


@dataclass(frozen=True)
class ModelWitness:
    """A model that has not seen the first solution. With the caller's own `code`, no model is called."""

    role: Role
    language: Literal["other", "same", "pandas"]  # The first two are relative to the first solution.

    def solve(self, step: Step) -> Attempt | None:
        request, first = step.request, step.generation.main_attempt
        if request.code or request.expected is not None or not step.services.settings.validation.confirm:
            return None
        assert first is not None and first.result is not None
        if is_bare_chart(first.result):
            return None
        in_sql = {"other": first.language != "sql", "same": first.language == "sql", "pandas": False}
        language: Language = "sql" if in_sql[self.language] else "pandas"
        info = model_info(step.services.model, self.role)
        if info is None or not self._can_add_anything(step, language):
            return None
        step.say(f"Asking {info.name} for a second solution")
        return write_code(step, "independent", language, self.role)

    def _can_add_anything(self, step: Step, language: Language) -> bool:
        own = [one for one in step.generation.attempts if (one.role, one.asked_in) == (self.role, language)]
        if language == "sql":
            # A prompt for SQL has no retrieved examples to vary, so it would bring the same reply again.
            return not own and step.closest_example.sql_can_check
        if not any(one.clean for one in own):
            return True
        # A second go in Python breaks a tie. Where SQL is possible, a small model's would confirm nothing.
        agreed = any(one.outcome == "agree" for one in step.generation.comparisons)
        return not (agreed or (step.is_small(self.role) and step.first_language == "sql"))


# In the order in which they are heard, until the answer is confirmed.
WITNESSES: tuple[Witness, ...] = (
    Caller(),
    ModelWitness("checking", "other"),
    ModelWitness("coding", "other"),
    ModelWitness("checking", "same"),
    ModelWitness("coding", "pandas"),
    ModelWitness("coding", "pandas"),
)
