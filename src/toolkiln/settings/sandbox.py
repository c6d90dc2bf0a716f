"""Confinement, its limits, and the import policy."""

import os
from pathlib import Path
from typing import Literal

from pydantic import Field

from toolkiln.settings.section import Section

DATA_LIBRARIES = ("pandas", "numpy", "scipy", "statsmodels", "sklearn", "matplotlib", "seaborn")


class SandboxSettings(Section):
    mode: Literal["auto", "subprocess", "docker", "unconfined"] = "auto"
    timeout_seconds: float = Field(default=300, gt=0)
    memory_limit_mb: int = Field(default=2048, gt=0)
    output_limit_mb: int = Field(default=256, gt=0)
    output_limit_files: int = Field(default=100, gt=0)
    # At least four, so that a few slow calls do not hold up the rest on a small machine.
    max_workers: int = Field(default_factory=lambda: min(8, max(4, os.cpu_count() or 1)), gt=0)
    max_queue: int = Field(default=64, ge=0)
    cache_limit_mb: int = Field(default=4096, gt=0)
    docker_base_image: str | None = None
    docker_wheels: Path | None = None
    allowed_libraries: list[str] = Field(default_factory=lambda: list(DATA_LIBRARIES))
    blocked_imports: list[str] = Field(default_factory=list)
    static_policy: bool = True
