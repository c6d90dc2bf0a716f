"""Checks the code's own arithmetic on NumPy arrays and numbers.

Their operators and methods cannot be replaced, so the code is compiled to reach them through these functions.
Each gives NumPy's own result or raises.
"""

import ast
import copy
import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from toolkiln.sandbox.worker.watch.long_integers import holds_long, may_be_rounded
from toolkiln.sandbox.worker.watch.overflow import DEGREES, check_cast, checked, overflow_error
from toolkiln.sandbox.worker.watch.text_amounts import BUILTINS

_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Pow: "pow", ast.MatMult: "matmul"}
_CASTS = {"astype", "to_numpy", "array", "asarray"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_JOINS = {"where", "select", "append", "concatenate", "stack", "hstack", "vstack", "column_stack"}
_CALLS = DEGREES.keys() | _CASTS | _JOINS
_NUMPY = (np.ndarray, np.generic)


def with_checks(tree: ast.Module, namespace: dict[str, Any]) -> ast.Module:
    """Adds the checks to the tree, and what they call to the namespace that it will run in."""
    namespace |= _HELPERS | BUILTINS
    _Checks().visit(tree)
    return tree


class _Checks(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if type(node.op) not in _OPERATORS or _is_no_integer(node.left) or _is_no_integer(node.right):
            return node
        return _call(_OPERATORS[type(node.op)], node, node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        negates = isinstance(node.op, ast.USub) and not isinstance(node.operand, ast.Constant)
        return _call("neg", node, node.operand) if negates else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        # The check reads the target once more, so reading it must have no effect.
        is_pure = not any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(node.target))
        self.generic_visit(node)
        if type(node.op) in _OPERATORS and is_pure:
            target = copy.copy(node.target)
            target.ctx = ast.Load()
            node.value = _call(f"i{_OPERATORS[type(node.op)]}", node, target, node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if (getattr(node.func, "attr", None) or getattr(node.func, "id", None)) in _CALLS:
            node.func = _call("function", node.func, node.func)
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return node


def _is_no_integer(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and type(node.value) is not int)


def _call(helper: str, place: ast.AST, *args: ast.expr) -> ast.expr:
    name = ast.copy_location(ast.Name(f"__checked_{helper}__", ast.Load()), place)
    return ast.copy_location(ast.Call(name, list(args), []), place)


def _operator(name: str) -> Callable[[Any, Any], Any]:
    function = getattr(operator, name)

    def operate(left: Any, right: Any) -> Any:
        if (isinstance(left, _NUMPY) or isinstance(right, _NUMPY)) and _may_wrap(left, right):
            return checked(name, function, left, right)
        return function(left, right)

    return operate


def _negate(number: Any) -> Any:
    return checked("neg", operator.neg, number) if isinstance(number, _NUMPY) else -number


def _in_place(name: str) -> Callable[[Any, Any], Any]:
    function = getattr(operator, name)

    def operand(target: Any, value: Any) -> Any:
        is_numpy = isinstance(target, _NUMPY) or (isinstance(target, int) and isinstance(value, _NUMPY))
        if is_numpy and _may_wrap(target, value):
            result = checked(name, function, target, value)
            if isinstance(target, np.ndarray):
                check_cast(result, target)
        return value

    return operand


def _may_wrap(*sides: Any) -> bool:
    """Whether these are all plain or NumPy integers. pandas' objects have their own guards."""
    return all(
        side.dtype.kind in "iub" if isinstance(side, _NUMPY) else isinstance(side, int | list | tuple | range)
        for side in sides
    )


def _checked_function(function: Any) -> Any:
    """A checked stand-in if it is NumPy's; anything else is called as it is, by the code itself."""
    if function is sum or function is math.prod:
        return functools.partial(_checked_fold, function)
    if function is pow:
        return lambda *args, **kwargs: checked("pow", pow, *args, **kwargs)
    name, owner = getattr(function, "__name__", None), getattr(function, "__self__", None)
    if name not in _CALLS:
        return function
    check = _cast if name in _CASTS else _checked_join if name in _JOINS else functools.partial(checked, name)
    if isinstance(owner, _NUMPY) or (name in _CASTS and isinstance(owner, pd.Series | pd.Index)):
        return functools.partial(check, lambda own, *args, **kw: getattr(own, name)(*args, **kw), owner)
    if isinstance(owner, np.ufunc):  # Such as np.multiply.reduce.
        return functools.partial(check, function) if owner.__name__ in DEGREES else function
    is_numpy = str(getattr(function, "__module__", "")).partition(".")[0] == "numpy"
    return functools.partial(check, function) if is_numpy else function


def _cast(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) == 1 and "dtype" not in kwargs and not isinstance(function, type):
        return _checked_join(function, *args, **kwargs)
    result = function(*args, **kwargs)
    if args and "na_value" not in kwargs:
        check_cast(args[0], result)
    return result


def _checked_join(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = function(*args, **kwargs)
    if "dtype" not in kwargs and may_be_rounded(result) and holds_long(args):
        raise OverflowError(
            "NumPy would round integers of 16 or more digits here, to hold them beside floats or gaps. "
            "Convert them first: .astype(object) keeps every digit of an id; .astype(float) suits an amount."
        )
    return result


def _checked_fold(function: Any, items: Iterable[Any], /, *args: Any, **kwargs: Any) -> Any:
    """Checks Python's `sum` and `math.prod`, which wrap around too if the items are NumPy's integers."""
    combine, expected = (operator.add, 0.0) if function is sum else (operator.mul, 1.0)

    def passing(iterator: Iterator[Any]) -> Iterator[Any]:
        nonlocal expected
        for item in iterator:
            if isinstance(item, np.integer):
                expected = combine(expected, float(item))
            yield item

    has_numpy_items = not isinstance(items, range | pd.Series)
    result = function(passing(iter(items)) if has_numpy_items else items, *args, **kwargs)
    if isinstance(result, np.integer) and abs(expected - float(result)) > 2.0 ** (8 * result.itemsize - 1):
        limits = np.iinfo(result.dtype)
        if not limits.min < expected < limits.max:
            raise overflow_error(expected, result.dtype)
    return result


_HELPERS = {
    "__checked_function__": _checked_function,
    "__checked_neg__": _negate,
    **{f"__checked_{name}__": _operator(name) for name in _OPERATORS.values()},
    **{f"__checked_i{name}__": _in_place(name) for name in _OPERATORS.values()},
}
