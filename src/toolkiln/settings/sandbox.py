"""Confinement, its limits, and the import policy."""

from typing import Literal

from pydantic import Field

from toolkiln.settings.section import Section

DATA_LIBRARIES = ("pandas", "numpy", "scipy", "statsmodels", "sklearn", "matplotlib", "seaborn")


class SandboxSettings(Section):
    mode: Literal["auto", "subprocess", "docker", "unconfined"] = "auto"
    timeout_seconds: float = Field(default=300, gt=0)
    memory_limit_mb: int = Field(default=2048, gt=0)
    allowed_libraries: list[str] = Field(default_factory=lambda: list(DATA_LIBRARIES))
    blocked_imports: list[str] = Field(default_factory=list)
    static_policy: bool = True
