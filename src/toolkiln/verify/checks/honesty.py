"""Checks that the answer really comes from the table."""

import ast
from collections.abc import Callable, Iterator, Sequence

from toolkiln.toolcode.outline import Outline
from toolkiln.toolcode.syntax import called_name, chain, is_number, literal
from toolkiln.tools.result import Outcome
from toolkiln.verify.checks.subject import Subject
from toolkiln.verify.facts import all_atoms, identical, is_all_missing

_BROAD = {"Exception", "BaseException", "KeyError", "LookupError", "AttributeError", "NameError"}
_CONVENTIONAL = (0.05, 0.01, 0.001, 0.1, 0.95, 0.99, 1.5)


def swallowed_exceptions(outline: Outline) -> Iterator[str]:
    """A narrow handler around one cell's conversion is honest; any other hides a failure as an answer."""
    for node in outline.nodes:
        if isinstance(node, ast.ExceptHandler) and not any(isinstance(n, ast.Raise) for n in ast.walk(node)):
            caught = {n.id for n in ast.walk(node.type) if isinstance(n, ast.Name)} if node.type else _BROAD
            per_cell = any(
                isinstance(outer, ast.For | ast.FunctionDef) and outer is not outline.run
                for outer in outline.ancestors(node)
            )
            tried = getattr(outline.parents[node], "body", [])
            names = {inner.id for step in tried for inner in ast.walk(step) if isinstance(inner, ast.Name)}
            if caught & _BROAD or not per_cell or names & outline.tables.keys():
                yield f"The except on line {node.lineno} hides errors. Remove try and except."
        elif isinstance(node, ast.Try) and any(
            isinstance(inner, ast.Return) for step in node.finalbody for inner in ast.walk(step)
        ):
            yield "A return inside finally hides errors. Remove try and finally."
        elif called_name(node) == "suppress":
            yield "suppress() hides errors. Remove it, and let them be raised."


def not_derived(subject: Subject, run_scrambled: Callable[[], Outcome]) -> Iterator[str]:
    advice = "Compute it from the columns of df; do not make up data or write the answer out."
    if not _flows_from_table(subject.outline, drawn=bool(subject.result.plots)):
        yield f"The result does not depend on the table. {advice}"
        return
    numbers = [atom for atom in all_atoms(subject.result) if is_number(atom) and atom not in (0, 1, 100)]
    numbers = [number for number in numbers if not _is_setting(subject, number)]
    if numbers and all(number in subject.numbers for number in numbers) and not _asked_for(subject, numbers):
        scrambled = run_scrambled().result
        if scrambled and identical(scrambled, subject.result):
            yield f"The result stays the same whatever the table holds. {advice}"
            return
    for node in subject.outline.nodes:
        if isinstance(node, ast.Return) and isinstance(node.value, ast.Dict):
            for value in map(literal, node.value.values):
                measured = isinstance(value, float) and not value.is_integer() and value not in _CONVENTIONAL
                if measured and not _is_setting(subject, value) and not _asked_for(subject, [value]):
                    yield f"The number {value} in the result is written out, not computed. {advice}"


def _is_setting(subject: Subject, number: object) -> bool:
    """A threshold that the calculation uses may be reported beside its result."""
    return len(all_atoms(subject.result)) > 1 and sum(number == used for used in subject.numbers) > 1


def _asked_for(subject: Subject, numbers: Sequence[object]) -> bool:
    """The top 3 may well be 3, in any table."""
    asked = {number.value for number in subject.reading.numbers}
    return all(number in asked for number in numbers)


def _flows_from_table(outline: Outline, drawn: bool) -> bool:
    flow = _Flow(set(outline.tables))
    flow.follow(outline.run.body, guarded=False)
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


def empty_answer(subject: Subject) -> Iterator[str]:
    result = subject.result
    if subject.observations.returned_none and not result.plots:
        yield "run returned nothing. End it with return and the answer."
    elif is_all_missing(result):
        yield "Every value in the result is missing (NaN). Check the filter, and use dropna() first."
