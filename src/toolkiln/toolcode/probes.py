"""Small programs that ask the sandbox about a table."""

from toolkiln.tools.tool import MAIN_TABLE


def filter_probe(table: str, column: str, value: object, search: bool = False) -> str:
    """A pandas tool that looks for a value. It is watched, so a miss comes with what was probably meant."""
    test = f".str.contains({value!r}, regex=False)" if search else f" == {value!r}"
    further = "" if table == MAIN_TABLE else f", {table}"
    return f"def run({MAIN_TABLE}{further}, **_):\n    return len({table}[{table}[{column!r}]{test}])\n"
