"""Tells a query as steps, in the order in which its clauses apply, with the rows that each leaves."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from toolkiln.sandbox.worker.sql.phrases import has_aggregate, ordering, words
from toolkiln.sandbox.worker.sql.probes import Probe, Prober, Select, call_of
from toolkiln.sandbox.worker.sql.queries import Node, column_name, nodes, replaced
from toolkiln.sandbox.worker.sql.result_cautions import ResultCautions
from toolkiln.sandbox.worker.sql.row_cautions import RowCautions
from toolkiln.sandbox.worker.steps.account import JOINS, for_each, joined
from toolkiln.sandbox.worker.watch.hooks import MAIN_TABLE, Record
from toolkiln.wording import counted

_MOST_SELECTS = 12
_SET_OPERATIONS = {
    "UNION": "Put the results one below another",
    "EXCEPT": "Left out the rows of the second result",
    "INTERSECT": "Kept the rows that both results have",
}


class Narrator:
    def __init__(self, record: Record, prober: Prober, parameters: Mapping[str, Any]) -> None:
        self._record, self._prober, self._parameters = record, prober, parameters
        self._account = record.account
        self._words = partial(words, parameters=parameters)
        self._tables = {name.lower(): name for name in record.inputs}
        self._columns = {name for frame in record.inputs.values() for name in frame.columns}
        self._named: dict[str, Select] = {}
        self._selects = 0

    def tell(self, tree: Node, rows: int | None) -> None:
        """`rows` is the size of the result, if that is known."""
        # A second run would count other rows.
        self._is_steady = not any(
            node.get("sample") or node.get("function_name") in ("random", "uuid") for node in nodes(tree)
        )
        self._whole = Select(self._prober, tree, [], self._parameters, self._columns)
        self._query(tree, [], rows)
        places = [node for node in nodes(tree) if node.get("type") == "WINDOW_ROW_NUMBER" and node["orders"]]
        if places and rows is not None and self._is_steady:
            self._note_tied_places(places[0], rows)

    def _note_tied_places(self, place: Node, rows: int) -> None:
        """`rank` gives tied rows one place, where `row_number` picks among them."""
        rank, whole = call_of("rank", place) | {"type": "WINDOW_RANK"}, self._whole
        found = whole.rows("SELECT count(*) FROM ({})", replaced(whole.node, place, rank))
        more = found[0][0] - rows if found else 0
        if more > 0 or (any(map(has_aggregate, whole.items)) and whole.differs_with(place, rank)):
            self._account.caution(
                "tie",
                f"There is a tie at the cut by {ordering(place['orders'], self._parameters)}: "
                f"{counted(more, 'more row') if more > 0 else 'other rows'} could as well have been taken.",
            )

    def _query(self, node: Node, named: list[Node], rows: int | None = None) -> Select:
        for entry in node.get("cte_map", {}).get("map", ()):
            self._named[entry["key"].lower()] = self._query(entry["value"]["query_node"], named)
            self._account.step(f"Called the result {entry['key']}")
            named = [*named, entry]
        select = Select(self._prober, node, named, self._parameters, self._columns)
        self._selects += 1
        if node["type"] == "SELECT_NODE":
            self._select(select, rows)
        elif node.get("setop_type") in _SET_OPERATIONS:
            for part in node["children"]:
                self._query(part, named)
            self._account.step(
                _SET_OPERATIONS[node["setop_type"]] + ", each row once" * (not node["setop_all"])
            )
        else:
            self._account.undescribed("a part of the query", None)
        self._finish(select, rows)
        return select

    def _select(self, select: Select, rows: int | None) -> None:
        node, account = select.node, self._account
        clauses = [node[key] for key in ("where_clause", "select_list", "having", "qualify")]
        for part in nodes(clauses, within_query=True):
            if part.get("class") == "SUBQUERY":
                self._query(part["subquery"]["node"], select.named)
        sources = list(self._from(node["from_table"], select))
        table = self._table(node["from_table"])
        probe, cautions = Probe(select), RowCautions(self._record, select, table, self._whole)
        if table is None and node["from_table"]["type"] != "EMPTY":
            probe.ask("count(*)", self._counter())
        kept = ""
        if where := node["where_clause"]:
            account.step(f"Kept the rows where {self._words(where)}")
            probe.ask(f"count(*){(kept := f' FILTER ({probe.cell(where)})')}", self._counter())
        keys = [select.resolved(key) for key in node["group_expressions"]]
        if node["aggregate_handling"] == "FORCE_AGGREGATES":
            keys = [item for item in select.items if not has_aggregate(item)]
        if keys:
            is_last = not (
                node["having"] or node["qualify"] or select.modifier("LIMIT") or select.modifier("DISTINCT")
            )
            totals = ", with subtotals" * (len(node["group_sets"]) > 1)
            account.step(f"Grouped by {joined(map(self._words, keys))}{totals}", rows if is_last else None)
            if rows is None or not is_last:
                probe.ask(f"count(DISTINCT row({', '.join(map(probe.cell, keys))})){kept}", self._counter())
        for item in select.items:
            self._calculation(item, keys)
        groups = Probe(select, of_groups=True)
        if having := node["having"]:
            account.step(f"Kept the groups where {self._words(having)}")
            groups.ask(f"count(*) FILTER ({groups.cell(having)})", self._counter())
            cautions.of_condition(groups, having, [])
        if node["qualify"]:
            account.step(
                f"Kept the rows where {self._words(node['qualify'])}",
                None if select.modifier("LIMIT") else rows,
            )
        if node["sample"]:
            account.step("Drew a random sample")
        if self._is_steady and self._selects <= _MOST_SELECTS:
            cautions.of_rows(probe, keys)
            probe.run()
            groups.run()
            whole = ResultCautions(self._record, select, table)
            whole.of_repeats()
            whole.of_ties()
            whole.of_order(sources)
            whole.of_means(sources)

    def _counter(self) -> Any:
        """Gives the latest step its rows, once they are known."""
        return partial(self._account.steps[-1].__setitem__, "rows")

    def _table(self, source: Node) -> str | None:
        name = source.get("table_name", "").lower()
        return None if name in self._named or source.get("column_name_alias") else self._tables.get(name)

    def _from(self, source: Node, select: Select, first: bool = True) -> Iterator[Select]:
        """Tells where the rows come from, and yields the SELECTs among their sources."""
        account, table = self._account, self._table(source)
        if source["type"] == "JOIN":
            yield from self._from(source["left"], select)
            yield from self._from(source["right"], select, first=False)
            on = self._words(source["condition"]) if source["condition"] else joined(source["using_columns"])
            how = (
                "cross"
                if source["ref_type"] == "CROSS"
                else source["join_type"].lower().replace("full", "outer")
            )
            other = source["right"].get("table_name") or source["right"]["alias"] or "the result above"
            account.step(f"Joined {other}{f' on {on}' if on else ''}, keeping {JOINS.get(how, how)}")
        elif source["type"] == "SUBQUERY":
            yield self._query(source["subquery"]["node"], select.named)
            if first:
                account.step("Went on from that result")
        elif source["type"] == "BASE_TABLE":
            if named := self._named.get(source["table_name"].lower()):
                yield named
            if first and (table != MAIN_TABLE or len(account.steps) > len(self._tables)):
                account.step(
                    f"Started from {table or source['table_name']}",
                    self._record.rows(table) if table else None,
                )
        elif source["type"] != "EMPTY":
            account.undescribed(f"a {source['type'].lower().replace('_', ' ')} in the query", None)

    def _calculation(self, item: Node, keys: list[Node]) -> None:
        for entry in item.get("replace_list", ()):
            self._calculation(entry["value"] | {"alias": entry["key"]}, keys)
        if item in keys or column_name(item) or item["class"] in ("STAR", "CONSTANT"):
            return
        called = f", as {item['alias']}" if item["alias"] else ""
        if has_aggregate(item):
            self._account.step(f"Took {self._words(item)}{' in each group' * bool(keys)}{called}")
        elif self._words(item) not in map(self._words, keys):
            self._account.step(f"Worked out {self._words(item)}{called}")

    def _finish(self, select: Select, rows: int | None) -> None:
        limit = select.modifier("LIMIT")
        distinct = select.modifier("DISTINCT")
        if distinct and not distinct["distinct_on_targets"]:
            self._account.step("Left out the rows that repeat another", None if limit else rows)
        if orders := select.modifier("ORDER").get("orders"):
            keys = [
                one
                if column_name(one["expression"])
                else one | {"expression": select.resolved(one["expression"])}
                for one in orders
            ]
            self._account.step(f"Sorted by {ordering(keys, self._parameters)}")
        if targets := distinct.get("distinct_on_targets"):
            each = joined(map(self._words, targets))
            self._account.step(f"Kept the first row {for_each(each)}", None if limit else rows)
        if limit:
            skipped = f", after skipping {self._words(limit['offset'])}" if limit["offset"] else ""
            count = self._words(limit["limit"]) if limit["limit"] else "all"
            count += "% of the" * (limit.get("limit_type") == "PERCENTAGE")
            self._account.step(f"Kept the first {'row' if count == '1' else f'{count} rows'}{skipped}", rows)
