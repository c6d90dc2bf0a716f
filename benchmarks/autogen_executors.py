"""Times a script in AutoGen's code executors, for `warm_call`.

AutoGen lives in an environment of its own, whose Python runs this file. So this file imports nothing of
Toolkiln's, and imports AutoGen only there.
"""

import asyncio
import json
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

REQUIREMENTS = ["autogen-ext[docker]==0.7.5"]


def measure(
    python: Path, script: str, folder: Path, times: int, image: str | None
) -> tuple[list[float], str]:
    """Seconds for each run in an executor that has started already, and what the last one printed."""
    job = {"script": script, "folder": str(folder), "times": times, "image": image, "python": sys.executable}
    printed = subprocess.run(
        [python, "-I", __file__, json.dumps(job)], check=True, stdout=subprocess.PIPE
    ).stdout
    taken, output = json.loads(printed)
    return taken, output


async def _measure_here(job: dict) -> tuple[list[float], str]:
    from autogen_core import CancellationToken
    from autogen_core.code_executor import CodeBlock
    from autogen_ext.code_executors.docker import DockerCommandLineCodeExecutor
    from autogen_ext.code_executors.local import LocalCommandLineCodeExecutor

    if job["image"]:
        executor = DockerCommandLineCodeExecutor(image=job["image"], work_dir=job["folder"])
    else:
        # The script runs on the same Python and pandas as every other contender.
        ours = SimpleNamespace(env_exe=job["python"], bin_path=str(Path(job["python"]).parent))
        executor = LocalCommandLineCodeExecutor(work_dir=job["folder"], virtual_env_context=ours)
    taken = []
    async with executor:
        for _ in range(job["times"] + 1):
            start = time.perf_counter()
            result = await executor.execute_code_blocks(
                [CodeBlock(job["script"], "python")], CancellationToken()
            )
            taken.append(time.perf_counter() - start)
            if result.exit_code:
                raise RuntimeError(result.output)
    return taken[1:], result.output


if __name__ == "__main__":
    import warnings

    warnings.simplefilter("ignore")  # That the local executor is unsafe, which is known.
    print(json.dumps(asyncio.run(_measure_here(json.loads(sys.argv[1])))))
