"""Rewrites a solution into probes, which show what its answer rests on. They are run and never stored."""

import ast
import copy
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from toolkiln.toolcode.language import parse_tool
from toolkiln.toolcode.syntax import called_name, find_run, literal
from toolkiln.tools.tool import Language
from toolkiln.wording import word_set

_IMPORT = "from toolkiln.sandbox.worker import probes as _probes"
_OPERATORS = {ast.Gt: "gt", ast.GtE: "ge", ast.Lt: "lt", ast.LtE: "le", ast.Eq: "eq", ast.NotEq: "ne"}
# Calls that hand on a yes or no which they are given, or called on.
_PASSING = word_set(
    "DataFrame Series assign astype bool capitalize copy df dict fetchall fetchdf fetchone format int item "
    "list lower map rename replace reset_index sort_index sort_values str to_dict to_frame tolist tuple upper"
)
_DISTINCT = word_set("unique set drop_duplicates tolist to_list list")
_PICKING = word_set("idxmax idxmin nlargest nsmallest sort_values")


@dataclass(frozen=True)
class ClaimProbe:
    """Returns the tests behind a yes or no, as `sandbox.worker.probes.Recorder` notes them."""

    code: str
    connectives: frozenset[str]  # "and" and "or", where they join the tests.


def claim_probe(code: str, language: Language) -> ClaimProbe | None:
    """None if the code draws no verdict from a test that can be found."""
    tests = _Tests(code, language)
    for node in _own_nodes(tests.run):
        if isinstance(node, ast.Return) and node.value:
            tests.follow_statement(node, node.value)
    if not tests.found:
        return None
    source = ast.unparse(tests.visit(tests.tool.tree))
    ending = f"{_IMPORT}\n_probe = _probes.Recorder()\nrun = _probe.reporting(run)"
    return ClaimProbe(f"{source}\n{ending}\n", frozenset(tests.connectives))


def digest_probe(code: str) -> str:
    """Gives hashes of whole tables, of which a result shows only the first rows."""
    return f"{code}\n{_IMPORT}\nrun = _probes.digesting(run)\n"


def tie_probes(code: str, language: Language) -> Iterator[str]:
    """The same calculation, with ties broken in other ways."""
    if language == "sql":
        from toolkiln.verify.query_probes import with_ties_broken

        yield from with_ties_broken(code)
        return
    for place, node in enumerate(ast.walk(ast.parse(code))):
        name = called_name(node)
        if name not in (*_PICKING, "value_counts", "mode"):
            continue
        tree = ast.parse(code)
        call = list(ast.walk(tree))[place]
        assert isinstance(call, ast.Call)
        if name in _PICKING and isinstance(call.func, ast.Attribute):
            call.func.value = _filled("{}.iloc[::-1]", call.func.value)
        else:
            ending = (
                "reset_index(drop=True)" if name == "mode" else "sort_values(ascending=False, kind='stable')"
            )
            vars(call).update(vars(_filled("{}.iloc[::-1].{}", call, ending)))
        yield ast.unparse(tree)


def deciding_rows(operator: str, extreme: str, place: int) -> str:
    """How a cell compares with the other side if it decides a comparison of the cells' max or min.

    `max(x) > 5` and `max(x) <= 5` both turn on the rows with `x > 5`. `place` is the extreme's side.
    """
    strict = (operator in ("gt", "le")) == ((extreme == "max") == (place == 0))
    return ("g" if extreme == "max" else "l") + ("t" if strict else "e")


def _filled(template: str, *parts: object) -> ast.expr:
    texts = [f"({ast.unparse(part)})" if isinstance(part, ast.AST) else part for part in parts]
    return ast.parse(template.format(*texts), mode="eval").body


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Those of a function, without the functions inside it."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.Lambda):
            yield child
            yield from _own_nodes(child)


class _Tests(ast.NodeTransformer):
    """Follows what `run` returns back to the tests that decide it, and puts a recorder in place of each."""

    def __init__(self, code: str, language: Language) -> None:
        self.tool = parse_tool(code, {}, language)
        self.run = find_run(self.tool.tree)
        self.found = False
        self.connectives: set[str] = set()
        self._queries = {query.call: query for query in getattr(self.tool, "queries", [])}
        self._replacements: dict[ast.AST, ast.expr] = {}
        self._eager: set[ast.AST] = set()
        self._sites = itertools.count()
        self._seen: set[ast.AST] = set()

    def visit(self, node: ast.AST) -> ast.AST:
        if node in self._replacements:
            return self._replacements[node]
        node = self.generic_visit(node)
        if node in self._eager and isinstance(node, ast.BoolOp):  # SQL shows every test, so Python must.
            joined = "all" if isinstance(node.op, ast.And) else "any"
            return _filled("{}({})", joined, ast.List(node.values))
        return node

    def follow_statement(self, statement: ast.AST, value: ast.expr, is_test: bool = False) -> None:
        branches = [outer for outer in self.tool.ancestors(statement) if isinstance(outer, ast.If)]
        for branch in branches:
            self._follow(branch.test, True)
        is_literal = isinstance(value, ast.Constant)
        self._follow(value, is_test and not (branches and is_literal))

    def _follow(self, node: ast.expr, is_test: bool) -> None:
        """`is_test`: it is surely taken as a yes or no, so it counts even if it is not understood."""
        if node in self._seen:
            return
        self._seen.add(node)
        if (recorded := self._recorded(node)) is not None:
            self._replacements[node] = recorded
            self.found = True
            return
        parts: list[ast.expr] = []
        match node:
            case ast.Name(id=name) if name in self.tool.assigned or not is_test:
                self._follow_variable(name, is_test)
            case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=operand):
                self._follow(operand, True)
            case ast.BoolOp(op=op, values=tests):
                self._eager.add(node)
                self._join(isinstance(op, ast.And), tests)
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr() as op, left=left, right=right):
                self._join(isinstance(op, ast.BitAnd), [left, right])
            case ast.IfExp(test=test, body=body, orelse=other):
                self._follow(test, True)
                parts = [body, other]
            case ast.Call(func=ast.Name(id="bool"), args=[value]):
                self._follow(value, True)
            case ast.Call(func=ast.Attribute(value=ast.Name(id="np"), attr="where"), args=[test, *_]):
                self._follow(test, True)
            case ast.Call(func=func, args=given, keywords=keywords) if called_name(node) in _PASSING:
                parts = [*given, *(keyword.value for keyword in keywords)]
                parts += [func.value] if isinstance(func, ast.Attribute) else []
            case ast.Subscript(value=value, slice=key) if literal(key) == 0:
                parts = [value]
            case _ if is_test:
                self._replacements[node] = self._call("truth", node)
                self.found |= called_name(node) in ("len", "sum", "count", "nunique")
            case (
                ast.Dict(values=parts)
                | ast.Tuple(elts=parts)
                | ast.List(elts=parts)
                | ast.JoinedStr(values=parts)
            ):
                pass
            case ast.FormattedValue(value=value):
                parts = [value]
        for part in parts:
            self._follow(part, is_test and len(parts) == 1)

    def _follow_variable(self, name: str, is_test: bool) -> None:
        for node in _own_nodes(self.run):
            match node:
                case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=value):
                    held = target.value if isinstance(target, ast.Subscript) else target
                    if value and isinstance(held, ast.Name) and held.id == name:
                        self.follow_statement(node, value, is_test)

    def _join(self, both: bool, tests: list[ast.expr]) -> None:
        self.connectives.add("and" if both else "or")
        for test in tests:
            self._follow(test, True)

    def _call(self, method: str, *given: ast.expr | str) -> ast.expr:
        holes = ", ".join(["{}"] * len(given))
        return _filled(f"_probe.{method}({next(self._sites)}, {holes})", *given)

    def _recorded(self, node: ast.expr) -> ast.expr | None:
        """The recorder's call that stands for a test, with the same value."""
        if node in self._queries:
            return self._recorded_query(node)
        match node:
            case ast.Compare(left=left, ops=[ast.In() | ast.NotIn() as op], comparators=[holder]):
                if isinstance(holder, ast.List | ast.Tuple | ast.Set):
                    self.connectives.add("or")
                    test = _filled("any({})", ast.List([self._compared("eq", left, x) for x in holder.elts]))
                else:
                    test = self._call("contains", left, self._with_repeats(holder))
                return ast.UnaryOp(ast.Not(), test) if isinstance(op, ast.NotIn) else test
            case ast.Compare(left=left, ops=ops, comparators=others) if all(
                type(op) in _OPERATORS for op in ops
            ):
                steps = zip(ops, [left, *others], others, strict=False)
                tests = [self._compared(_OPERATORS[type(op)], a, b) for op, a, b in steps]
                if len(tests) > 1:
                    self.connectives.add("and")
                return tests[0] if len(tests) == 1 else _filled("all({})", ast.List(tests))
            case ast.Call(func=ast.Attribute(value=left, attr=name), args=[right], keywords=[]) if (
                name in _OPERATORS.values()
            ):
                return self._compared(name, left, right)
            case ast.Call(args=[cells], keywords=[]) if called_name(node) in ("any", "all"):
                return self._call("quantified", repr(called_name(node)), cells)
            case ast.Call(
                func=ast.Attribute(value=cells, attr="any" | "all" as name), args=[], keywords=options
            ):
                return self._call("quantified", repr(name), cells, *map(ast.unparse, options))
            case ast.Attribute(value=cells, attr="empty" | "is_unique" as name):
                return self._call(name, cells)
        return None

    def _compared(self, operator: str, left: ast.expr, right: ast.expr) -> ast.expr:
        rows: ast.expr | str = "None"
        for place, (side, other) in enumerate([(left, right), (right, left)]):
            match self._definition(side):
                case ast.Call(
                    func=ast.Attribute(value=cells, attr="max" | "min" as name), args=[], keywords=[]
                ):
                    is_limit = isinstance(other, ast.Constant | ast.UnaryOp) or (
                        getattr(other, "id", None) in self.tool.defaults
                    )
                    if operator not in ("eq", "ne") and is_limit:
                        rows = _filled(
                            "lambda: {}.{}({})", cells, deciding_rows(operator, name, place), other
                        )
        return self._call("compared", repr(operator), left, right, rows)

    def _definition(self, node: ast.expr) -> ast.expr:
        """What a variable that is set once, or a conversion of a number, stands for."""
        match node:
            case ast.Name(id=name) if self.tool.times_assigned(name) == 1 and self.tool.assigned.get(name):
                return self.tool.assigned[name][0]
            case ast.Call(func=ast.Name(id="float"), args=[value]):
                return self._definition(value)
        return node

    def _with_repeats(self, holder: ast.expr) -> ast.expr:
        """`df.x` for `df.x.unique()`, in which a value is never more than once."""
        match self._definition(holder):
            case (
                ast.Call(func=ast.Name(), args=[cells])
                | ast.Call(func=ast.Attribute(value=cells), args=[]) as call
            ):
                if called_name(call) in _DISTINCT:
                    return _filled("list({})", self._with_repeats(cells))
        return holder

    def _recorded_query(self, call: ast.expr) -> ast.expr | None:
        from toolkiln.verify.query_probes import with_tests

        query = self._queries[call]
        text = with_tests(query.statements[-1], self._sites, self.connectives)
        if text is None:
            return None
        probe = copy.deepcopy(query.call)
        probe.args[:1] = [ast.Constant(text)]
        probe.keywords = [keyword for keyword in probe.keywords if keyword.arg != "query"]
        return _filled("(_probe.queried({}), {})[1]", probe, call)
