"""Runs the command line in this process."""

import contextlib
import io
import json
from dataclasses import dataclass

from toolkiln.cli import main


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def toolkiln(*words):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    code = 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(word) for word in words])
        except SystemExit as stop:
            code = stop.code or 0
    return Ran(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
