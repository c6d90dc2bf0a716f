// A table in pages. A sort always covers every row, also those that the reply left out.
import { useState } from "preact/hooks";
import { call } from "./host";
import { Button, Failure, useAction } from "./parts";
import type { Table, Value } from "./reply";
import { compare, counted, forReading, inFull, isNumber } from "./values";

const PAGE = 10;

interface Place {
  start: number;
  sort?: { column: number; descending: boolean };
}

function localRows(table: Table, { start, sort }: Place): Value[][] {
  const rows = [...table.rows];
  if (sort) {
    rows.sort((left, right) => {
      const [a = null, b = null] = [left[sort.column], right[sort.column]];
      if (a === null || b === null) return Number(a === null) - Number(b === null);
      return compare(a, b) * (sort.descending ? -1 : 1);
    });
  }
  return rows.slice(start, start + PAGE);
}

async function pageAt(table: Table, place: Place): Promise<Pick<Table, "columns" | "rows">> {
  const { start, sort } = place;
  const isWhole = table.rows.length === table.total_rows;
  if (isWhole || (!sort && start + PAGE <= table.rows.length)) {
    return { columns: table.columns, rows: localRows(table, place) };
  }
  const unavailable = `Only the first rows are here.${table.path ? ` All are in ${table.path}` : ""}`;
  if (!table.uri) throw new Error(unavailable);
  // By position, so that no column's name enters the query. Ties keep their order, so pages never overlap.
  // Numbers kept as text, such as long decimals, go by size, as they do in a whole table.
  const by = sort && [`TRY_CAST(#${sort.column + 1}::VARCHAR AS DOUBLE)`, sort.column + 1];
  const keys = by?.map((key) => `${key} ${sort?.descending ? "DESC" : "ASC"} NULLS LAST`);
  const order = keys ? `ORDER BY ${keys.join(", ")}, row_number() OVER ()` : "";
  const code = `SELECT * FROM df ${order} LIMIT ${PAGE} OFFSET ${start}`;
  const result = (await call("run_code", { code, data_path: table.uri })).reply.result;
  const page = result?.tables[0];
  // A query's one cell comes back as a value.
  const columns = page?.columns ?? Object.keys(result?.values ?? {});
  // The whole may have more columns at its end, as a batch has `error`.
  if (table.columns.some((name, column) => name !== columns[column])) throw new Error(unavailable);
  return page ?? { columns, rows: [Object.values(result?.values ?? {})] };
}

export function TableView({ table }: { table: Table }) {
  const [{ place, columns, rows }, setShown] = useState({
    place: { start: 0 } as Place,
    columns: table.columns,
    rows: table.rows.slice(0, PAGE),
  });
  const { busy, failure, run } = useAction();
  const go = (place: Place) => run(async () => setShown({ ...(await pageAt(table, place)), place }));
  const { start, sort } = place;
  const end = start + rows.length;
  const classes = columns.map((_, column) =>
    [...table.rows, ...rows].some((row) => isNumber(row[column])) ? "number" : undefined,
  );
  const sortBy = (column: number) =>
    go({ start: 0, sort: { column, descending: sort?.column === column && !sort.descending } });

  return (
    <div>
      <div class="scrolls">
        <table>
          {table.name !== "result" && <caption>{table.name}</caption>}
          <thead>
            <tr>
              {columns.map((name, column) => (
                <th
                  scope="col"
                  class={classes[column]}
                  aria-sort={sort?.column !== column ? "none" : sort.descending ? "descending" : "ascending"}
                >
                  <Button busy={busy} onPress={() => sortBy(column)}>
                    {name}
                  </Button>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map((row) => (
              <tr>
                {row.map((cell, column) => (
                  <td class={classes[column]} title={cell === null ? "missing or infinite" : inFull(cell)}>
                    {forReading(cell)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <div class="row quiet">
        <span aria-live="polite">
          {rows.length < table.total_rows && `${rows.length ? `${start + 1}–${end}` : "None shown"} of `}
          {counted(table.total_rows, "row")}
        </span>
        {rows.length < table.total_rows && (
          <>
            <Button busy={busy || start === 0} onPress={() => go({ sort, start: Math.max(0, start - PAGE) })}>
              Previous
            </Button>
            <Button busy={busy || end >= table.total_rows} onPress={() => go({ sort, start: end })}>
              Next
            </Button>
          </>
        )}
      </div>
      <Failure text={failure} />
    </div>
  );
}
