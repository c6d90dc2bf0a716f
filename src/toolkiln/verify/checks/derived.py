"""Finds a result that is written out or made up, and not computed from the table."""

import ast
import math
import re
from collections.abc import Iterator

from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.syntax import called_name, chain, is_number, literal
from toolkiln.verify.context import Context, checker
from toolkiln.verify.finding import Finding, error
from toolkiln.verify.values import all_atoms, identical

_ADVICE = "Compute it from the columns of df; do not make up data or write the answer out."
# Levels and factors that a result may state beside its figures.
_CONVENTIONAL = (0.001, 0.01, 0.025, 0.05, 0.1, 0.5, 0.8, 0.9, 0.95, 0.99, 1.5, 1.96)


@checker("result comes from the table")
def not_from_the_table(context: Context) -> Iterator[Finding]:
    parsed, result = context.parsed, context.result
    flows = _flows_from_table(parsed, drawn=bool(result.plots)) and (
        not context.sql or context.sql.reads_cells
    )
    if not flows or _is_written_out(context):
        scrambled = context.run(parsed.code, "scrambled").result
        if scrambled and identical(scrambled, result):
            yield error(f"The result stays the same when the table's values are changed. {_ADVICE}")
            return
    shown = context.sql.shown_numbers if context.sql else []
    for node in parsed.nodes:
        if isinstance(node, ast.Return) and isinstance(node.value, ast.Dict):
            shown += map(literal, node.value.values)
    for value in shown:
        if not isinstance(value, float) or value.is_integer() or _is_level(context, value):
            continue
        if not _is_setting(context, value) and not _is_asked(context, value):
            yield error(f"The number {value} in the result is written out, not computed. {_ADVICE}")


def _is_written_out(context: Context) -> bool:
    """Whether the result's numbers are all literals of the code, and not all from the question."""
    numbers = [
        atom
        for atom in all_atoms(context.result)
        if is_number(atom) and atom not in (0, 1, 100) and not _is_setting(context, atom)
    ]
    written = all(number in context.literals for number in numbers)
    return written and not all(_is_asked(context, number) for number in numbers)


def _is_level(context: Context, number: float) -> bool:
    """A conventional level, one shared out among the result's tests, or the complement of a setting."""
    tests = range(2, len(all_atoms(context.result)))
    settings = [one for one in context.literals if isinstance(one, float) and 0 < one < 1]
    # Two shares that are both written out add up to 1 too, but neither is used.
    used = [one for one in settings if one not in all_atoms(context.result) or _is_setting(context, one)]
    levels = [*_CONVENTIONAL, *(0.05 / count for count in tests), *(1 - one for one in used)]
    return any(math.isclose(number, level) for level in levels)


def _is_setting(context: Context, number: object) -> bool:
    """Whether the number is one that the code uses, such as a threshold, reported beside the result."""
    return context.literals.count(number) > 1 and len(all_atoms(context.result)) > 1


def _is_asked(context: Context, number: object) -> bool:
    """Whether the question has the number: the length of a "top 3" is 3 in any table."""
    asked = [float(text) for text in re.findall(r"\d+(?:\.\d+)?", context.question)]
    return any(number in (one, one / 100) for one in asked)


def _flows_from_table(parsed: ParsedTool, drawn: bool) -> bool:
    flow = _Flow(set(parsed.tables))
    flow.follow(parsed.run.body, guarded=False)
    return flow.returned or (drawn and flow.called)


class _Flow:
    """Follows, in order, which variables carry something from the tables."""

    def __init__(self, carriers: set[str]) -> None:
        self.carriers = carriers
        self.returned = False
        self.called = False

    def carries(self, node: ast.AST | None) -> bool:
        return node is not None and any(
            isinstance(n, ast.Name) and n.id in self.carriers for n in ast.walk(node)
        )

    def follow(self, body: list[ast.stmt], guarded: bool, top: bool = True) -> None:
        for statement in body:
            if isinstance(statement, ast.Return):
                self.returned |= guarded or self.carries(statement.value)
                self.called |= self.carries(statement.value)
            elif isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
                self._assign(statement, guarded, top)
            elif isinstance(statement, ast.Expr):
                if guarded or self.carries(statement.value):
                    self.called = True
                    self._mark(statement.value)  # As in `totals.append(...)`.
            elif isinstance(statement, ast.FunctionDef):
                self.carriers |= {statement.name} if self.carries(statement) else set()
            else:
                self._block(statement, guarded)

    def _assign(
        self, statement: ast.Assign | ast.AnnAssign | ast.AugAssign, guarded: bool, top: bool
    ) -> None:
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        carried = guarded or self.carries(statement.value)
        self.called |= carried and isinstance(statement.value, ast.Call)
        if carried and statement.value and called_name(statement.value).startswith("fit"):
            self._mark(statement.value)  # Fitting changes the model itself.
        for target in targets:
            if carried:
                for part in target.elts if isinstance(target, ast.Tuple | ast.List) else [target]:
                    self._mark(part.value if isinstance(part, ast.Starred) else part)
            elif top and isinstance(target, ast.Name) and not isinstance(statement, ast.AugAssign):
                self.carriers.discard(target.id)

    def _block(self, statement: ast.AST, guarded: bool) -> None:
        children = list(ast.iter_child_nodes(statement))
        heads = [child for child in children if isinstance(child, ast.expr | ast.withitem)]
        guarded = guarded or any(map(self.carries, heads))
        for head in heads if guarded else ():
            self.carriers |= {
                n.id for n in ast.walk(head) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
            }
        self.follow([child for child in children if isinstance(child, ast.stmt)], guarded, top=False)
        for child in children:
            if isinstance(child, ast.ExceptHandler | ast.match_case):
                self._block(child, guarded)

    def _mark(self, target: ast.expr) -> None:
        start = chain(target)[-1]
        if isinstance(start, ast.Name) and start.id not in ("print", "plt", "pd", "np", "kit"):
            self.carriers.add(start.id)
