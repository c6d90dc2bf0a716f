"""Runs a list of checks, and collects what they find."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from toolkiln.tools.tool import Check
from toolkiln.verify.context import Checker, Context
from toolkiln.verify.finding import Finding

_MOST_FINDINGS = 10  # Of one check.


@dataclass
class Report:
    checks: list[Check] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def run(self, checks: Iterable[Checker], context: Context) -> None:
        """Stops at the first error, since later findings would mostly follow from it."""
        for check in checks:
            findings = check.find(context)
            if findings is not None:
                self.add(check.name, findings)
            if any(finding.severity != "doubt" for finding in self.findings):
                return

    def add(self, name: str, findings: Iterable[Finding], detail: str = "") -> None:
        distinct = {finding.message: finding for finding in islice(findings, _MOST_FINDINGS)}
        self.findings += [finding.model_copy(update={"check": name}) for finding in distinct.values()]
        self.checks.append(Check(name=name, passed=not distinct, detail=" ".join(distinct) or detail))
