"""Compares the quantities behind two yes-or-no answers, since any two such answers agree half the time."""

from dataclasses import dataclass
from typing import Any

from toolkiln.toolcode.syntax import is_number
from toolkiln.tools.result import Result
from toolkiln.verify.agreement import same_cell
from toolkiln.verify.values import Atom, each_matched


@dataclass(frozen=True)
class Claim:
    """One test, the same for its negation: `left > right`, `left == right`, or that some rows exist."""

    site: int  # Tells apart the tests in one solution.
    relation: str  # "above", "equal" or "exists".
    left: Any
    right: Any
    rows: int | None  # How many rows decide it, if it turns on whether there are any.

    @property
    def is_about_rows(self) -> bool:
        """As are `count > 0`, `count >= 1`, `count == 0` and `max(x) > 5`."""
        return self.rows is not None or (self._is_whole and min(self.left, self.right) in (0, 1))

    @property
    def _is_whole(self) -> bool:
        return type(self.left) is type(self.right) is int

    @property
    def counts(self) -> set[int]:
        """The numbers of rows that it may test for: `count >= 1` is `1 > count`, negated."""
        if self.rows is not None or not self._is_whole:
            return set() if self.rows is None else {self.rows}
        margin = self.left - self.right
        return {abs(margin)} if self.relation == "equal" else {margin, 1 - margin}


def claims_in(result: Result | None) -> list[Claim] | None:
    """What a probe noted. None if it failed, was cut short, or met a test that it cannot see into."""
    if result is None or result.tables or not result.values.get("value"):
        return None
    claims = []
    for site, operator, left, right, rows in result.values["value"]:
        if operator == "exists" and rows is None:
            return None
        if operator in ("lt", "ge"):
            left, right = right, left
        relation = {"exists": "exists", "eq": "equal", "ne": "equal"}.get(operator, "above")
        claims.append(Claim(site, relation, left, right, rows))
    return claims


def same_claims(ours: list[Claim], theirs: list[Claim]) -> bool:
    return len(ours) == len(theirs) and each_matched(ours, theirs, _same_claim)


def figures_of(claims: list[Claim]) -> list[Atom]:
    return [
        figure for claim in claims for figure in (claim.left, claim.right, claim.rows) if figure is not None
    ]


def _same_claim(ours: Claim, theirs: Claim) -> bool:
    if _same_sides(ours, theirs):
        # Two maxima can be equal by chance, though taken over different rows.
        return None in (ours.rows, theirs.rows) or ours.rows == theirs.rows
    if ours.relation == theirs.relation == "above" and None in (ours.rows, theirs.rows):
        if _same_margin(ours, theirs):
            return True
    elif ours.relation == theirs.relation == "equal":
        return _same_margin(ours, theirs)
    if (
        ours.relation != "exists"
        and theirs.relation != "exists"
        and not (ours.is_about_rows or theirs.is_about_rows)
    ):
        return ours.relation == theirs.relation and bool(ours.counts & theirs.counts)
    return bool(ours.counts & theirs.counts)


def _same_sides(ours: Claim, theirs: Claim) -> bool:
    if ours.relation != theirs.relation or ours.relation == "exists":
        return False
    orders = [(theirs.left, theirs.right)] + [(theirs.right, theirs.left)] * (ours.relation == "equal")
    return any(same_cell(ours.left, left) and same_cell(ours.right, right) for left, right in orders)


def _same_margin(ours: Claim, theirs: Claim) -> bool:
    """`a > b` is `a - b > 0`, and `share > 0.5` is both `percent > 50` and `count > rows / 2`."""
    if not all(map(is_number, (ours.left, ours.right, theirs.left, theirs.right))):
        return False
    if ours.right * theirs.right > 0 and same_cell(ours.left / ours.right, theirs.left / theirs.right):
        return True
    return same_cell(ours.left - ours.right, theirs.left - theirs.right)


def is_evidence(history: list[tuple[list[Claim], list[Claim]]], same_columns: bool) -> bool:
    """Whether claims that matched on each of these tables are shown to be the same claims.

    Counts of 0 match whatever was counted, so a quantity must have moved from table to table. Only
    a comparison with the very same sides, taken from the same columns, may stand still.
    """
    for site in {claim.site for ours, _ in history for claim in ours}:
        seen = [(claim, theirs) for ours, theirs in history for claim in ours if claim.site == site]
        plain = same_columns and all(
            any(_same_sides(claim, other) for other in theirs) for claim, theirs in seen
        )
        states = {
            repr((claim.left, claim.right) if plain or claim.rows is None else claim.rows)
            for claim, _ in seen
        }
        filled = any(claim.left and claim.right and not claim.is_about_rows for claim, _ in seen)
        if len(states) < 3 and not (plain and (filled or any(claim.rows is not None for claim, _ in seen))):
            return False
    return True
