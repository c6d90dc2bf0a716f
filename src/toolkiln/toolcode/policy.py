"""Early feedback on imports and calls that the sandbox would stop anyway.

This is not a security boundary. It only tells the author of well-meant code what to change.
"""

import ast
from collections.abc import Iterator

from toolkiln.settings.sections import SandboxSettings
from toolkiln.toolcode.syntax import SourceError, chain, literal, parse
from toolkiln.wording import word_set

STANDARD_MODULES = word_set(
    "__future__ abc array bisect calendar cmath collections contextlib copy csv dataclasses datetime decimal "
    "difflib enum fractions functools hashlib heapq io itertools json math numbers operator pprint random re "
    "statistics string textwrap time typing unicodedata warnings zoneinfo"
)
_KIT = "toolkiln.kit"
_IMPORT_NAMES = {"scikit-learn": "sklearn", "scikit_learn": "sklearn"}
# Installed with the library, and part of its documented use.
_COMPANIONS = {"matplotlib": ["mpl_toolkits"], "statsmodels": ["patsy"], "pandas": ["dateutil"]}
_USUAL_ALIASES = {"pd": "pandas", "np": "numpy", "sns": "seaborn", "plt": "matplotlib.pyplot"}

_NO_READING = "A tool opens no files: the table is already loaded as `df`."
_NO_WRITING = "A tool writes no files: return the table or figure instead."
_NO_DYNAMIC = "Write the code out instead."
_BUILTINS = {
    "open": _NO_READING,
    "input": "Make the value a parameter of `run`.",
    "__import__": "Use an import statement.",
    **dict.fromkeys(("eval", "exec", "compile", "globals", "breakpoint", "__builtins__"), _NO_DYNAMIC),
    **dict.fromkeys(("exit", "quit"), "Return the answer or raise an error."),
}
_READERS = word_set(
    "io.open io.FileIO numpy.load numpy.loadtxt numpy.genfromtxt numpy.fromfile numpy.memmap "
    "pandas.ExcelFile pandas.HDFStore seaborn.load_dataset scipy.io.loadmat"
)
_WRITERS = word_set("numpy.save numpy.savez numpy.savez_compressed numpy.savetxt pandas.ExcelWriter")
_WRITING_METHODS = word_set(
    "to_csv to_excel to_feather to_hdf to_html to_json to_latex to_markdown to_orc to_parquet to_pickle "
    "to_sql to_stata to_string to_xml tofile"
)
_TARGET_KEYWORDS = word_set("buf excel_writer path path_or_buf path_or_buffer")
_INTERNALS = word_set(
    "__base__ __bases__ __builtins__ __closure__ __code__ __getattribute__ __globals__ __import__ __loader__ "
    "__mro__ __reduce__ __reduce_ex__ __self__ __spec__ __subclasses__"
)


def policy_problems(code: str, settings: SandboxSettings) -> list[str]:
    """Every problem at once. Code that does not parse has none: running it reports the syntax error."""
    if not settings.static_policy:
        return []
    try:
        tree = parse(code)
    except SourceError:
        return []
    found = sorted([*_import_problems(tree, settings), *_call_problems(tree)])
    return [f"Line {line}: {text}" for line, text in dict.fromkeys(found)]


def _under(module: str, roots: list[str]) -> bool:
    return any(module == root or module.startswith(root + ".") for root in roots)


def _import_problems(tree: ast.Module, settings: SandboxSettings) -> Iterator[tuple[int, str]]:
    blocked = [_IMPORT_NAMES.get(name, name) for name in settings.blocked_imports]
    libraries = [_IMPORT_NAMES.get(name, name) for name in settings.allowed_libraries]
    companions = [module for library in libraries for module in _COMPANIONS.get(library, [])]
    allowed = [*libraries, _KIT, *companions, *STANDARD_MODULES]
    shown = [name for name in (*libraries, _KIT) if not _under(name, blocked)]
    examples = [
        name for name in ("math", "statistics", "datetime", "re", "collections") if name not in blocked
    ]
    advice = f"Allowed: {', '.join(shown)}, and standard modules such as {', '.join(examples)}."
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        package = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            module = f"{package}.{alias.name}" if package else alias.name
            if _under(module, blocked) or not (_under(module, allowed) or module == "toolkiln"):
                whole = (
                    package
                    and package != "toolkiln"
                    and (_under(package, blocked) or not _under(package, allowed))
                )
                yield node.lineno, f"importing `{package if whole else module}` is not allowed. {advice}"


def _call_problems(tree: ast.Module) -> Iterator[tuple[int, str]]:
    aliases, bound, buffers = dict(_USUAL_ALIASES), set[str | None](), set[str]()
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                aliases |= {alias.asname: alias.name for alias in names if alias.asname}
            case ast.ImportFrom(module=module, names=names):
                aliases |= {alias.asname or alias.name: f"{module}.{alias.name}" for alias in names}
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name) | ast.FunctionDef(name=name):
                bound.add(name)
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if _in_memory(value, set()):
                buffers.add(name)
            case ast.withitem(optional_vars=ast.Name(id=name), context_expr=value) if _in_memory(
                value, set()
            ):
                buffers.add(name)
    for node in ast.walk(tree):
        match node:
            # A price table's `open` is an ordinary variable.
            case ast.Name(id=name) if name in _BUILTINS and name not in bound and name not in aliases:
                yield node.lineno, f"`{name}` is not allowed. {_BUILTINS[name]}"
            case (
                ast.Attribute(attr=name)
                | ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(value=str() as name), *_])
            ) if name in _INTERNALS:
                yield node.lineno, f"`{name}` is not allowed. Use the libraries' public functions."
            case ast.Call() if advice := _file_access(node, aliases, buffers):
                yield node.lineno, f"`{ast.unparse(node.func).rpartition('.')[2]}` is not allowed. {advice}"


def _in_memory(node: ast.expr, buffers: set[str]) -> bool:
    if isinstance(node, ast.Call):
        return ast.unparse(node.func).endswith(("StringIO", "BytesIO"))
    return literal(node) is None or (isinstance(node, ast.Name) and node.id in buffers)


def _file_access(call: ast.Call, aliases: dict[str, str], buffers: set[str]) -> str | None:
    start = chain(call)[-1]
    written = ast.unparse(call.func)
    name = (
        aliases.get(start.id, start.id) + written[len(start.id) :] if isinstance(start, ast.Name) else written
    )
    targets = call.args[:1] + [keyword.value for keyword in call.keywords if keyword.arg in _TARGET_KEYWORDS]
    if targets and _in_memory(targets[0], buffers):
        return None
    function = name.rpartition(".")[2]
    if name in _READERS or (name == f"pandas.{function}" and function.startswith("read_")):
        return _NO_READING
    return _NO_WRITING if name in _WRITERS or (function in _WRITING_METHODS and targets) else None
