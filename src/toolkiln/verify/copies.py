"""Tells whether one solution only restates another, and so is no witness for it."""

import ast

from toolkiln.verify.comparison import Solution


def is_copy(first: Solution, second: Solution) -> bool:
    return ast.dump(ast.parse(first.code)) == ast.dump(ast.parse(second.code))
