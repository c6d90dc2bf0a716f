"""Lists the source files whose functions run in the server during one warm `run_tool` call."""

import asyncio
import sys
import threading
from collections import defaultdict
from pathlib import Path

from fastmcp import Client

import toolkiln
from benchmarks.timing import parser_for, scratch
from benchmarks.warm_call import ANALYSES, write_table
from toolkiln.server.build import build_server
from toolkiln.settings import load_settings

PACKAGE = Path(toolkiln.__file__).parent


async def files_run(folder: Path) -> list[Path]:
    seen: set[str] = set()

    def record(frame, event, _):
        if event == "call":
            seen.add(frame.f_code.co_filename)

    threading.setprofile(record)
    sys.setprofile(record)
    table, analysis = folder / "table.csv", ANALYSES[0]
    write_table(table)
    with toolkiln.Kiln(settings=load_settings(folder / "home", overrides={"data.roots": [folder]})) as kiln:
        kiln.generate(analysis.query, table, code=analysis.tool, name=analysis.name)
        async with Client(build_server(kiln)) as client:
            for _ in range(3):  # Only the last call counts.
                seen.clear()
                await client.call_tool("run_tool", {"name": analysis.name, "data_path": str(table)})
            return sorted(
                Path(name).relative_to(PACKAGE) for name in set(seen) if name.startswith(str(PACKAGE))
            )


def main() -> None:
    parser_for(__doc__).parse_args()
    with scratch() as folder:
        files = asyncio.run(files_run(folder))
    packages = defaultdict(list)
    for file in files:
        packages[file.parts[0]].append(file.relative_to(file.parts[0]).as_posix())
    for package, names in packages.items():
        print(package, *(name for name in names if name != "."))
    print(f"{len(files)} files in {len(packages)} packages")


if __name__ == "__main__":
    main()
