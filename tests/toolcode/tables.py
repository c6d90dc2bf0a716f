"""One small table, as a frame and as the profile that the sandbox would give."""

import pandas as pd

from toolkiln.tools.data import Column, Profile

PEOPLE = pd.DataFrame(
    {
        "name": ["Ada", "Ben", "Cy", "Di", "Ed", "Flo", "Gus", "Hal"],
        "age": [23, 45, 52, 36, 61, 29, 48, 40],
        "bmi": [21.5, 27.0, 31.2, 24.8, 29.4, 22.1, 33.0, 26.3],
        "region": ["north", "south", "north", "east", "south", "east", "north", "south"],
        "smoker": ["no", "yes", "yes", "no", "no", "no", "no", "yes"],
        "children": [0, 2, 3, 1, 2, 0, 4, 1],
        "balance": [-20.0, 5.5, -3.0, 40.0, -7.5, 12.0, 0.0, 9.0],
        "Total Charges": [1200.5, 8400.0, 9900.25, 3100.0, 7600.75, 1500.0, 6200.0, 7100.5],
    }
)


def profile_of(frame):
    types = {"i": "integer", "f": "number", "b": "boolean", "M": "date"}
    columns = [
        Column(
            name=name,
            type=types.get(cells.dtype.kind, "text"),
            missing=int(cells.isna().sum()),
            distinct=cells.nunique(),
            values=[] if cells.dtype.kind == "M" else cells.value_counts().index.tolist()[:100],
        )
        for name, cells in frame.items()
    ]
    return Profile(rows=len(frame), columns=columns)


PROFILES = {"df": profile_of(PEOPLE)}


def call(code, frame=PEOPLE, **arguments):
    """Runs source written by these tests."""
    namespace = {"pd": pd}
    exec(code, namespace)
    return namespace["run"](frame.copy(), **arguments)
