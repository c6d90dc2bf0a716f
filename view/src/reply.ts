// The part of a reply's structured content that the view reads. src/toolkiln/tools/reply.py defines it.

export type Value = string | number | bigint | boolean | null | Value[] | { [key: string]: Value };
export type Values = Record<string, Value>;

export interface Table {
  name: string;
  columns: string[];
  rows: Value[][];
  total_rows: number;
  uri?: string;
  path: string | null;
}

export interface Witness {
  kind: "solution" | "expected";
  language?: "sql" | "pandas";
  by: string;
  agreed: boolean;
}

export interface SavedFile {
  path: string;
  uri: string | null;
}

/** What a result and each part of a report have alike. */
interface Account {
  summary: string;
  stdout: string;
  steps: { text: string; rows: number | null }[];
  cautions: { kind: string; text: string }[];
  warnings: string[];
}

export interface Part extends Account {
  title: string;
  error: string | null;
  verification: string;
  approved: boolean;
  witnesses: Witness[];
  arguments: Values;
  values: string[];
  tables: number[];
  plots: number[];
}

export interface Result extends Account {
  values: Values;
  tables: Table[];
  plots: { path: string }[];
  files?: SavedFile[];
  parts?: Part[];
  sources?: { data_path: string; fetched_at?: string }[];
}

export interface Schema {
  type?: string;
  enum?: Value[];
  default?: Value;
  description?: string;
}

export interface Call {
  name: string;
  version: number;
  arguments: Values;
  where?: string;
  read_options?: { sheet?: string | number; table?: string };
}

export interface Reply {
  status: "ok" | "promoted" | "reused" | "running" | "rejected" | "cancelled";
  job_id?: string;
  progress?: string;
  question?: string;
  tool?: {
    name: string;
    version: number;
    description: string;
    input_schema: { properties: Record<string, Schema> };
  };
  verification?: string;
  evidence?: { data_path: string; arguments: Values; detail: string };
  witnesses?: Witness[];
  approved?: { at: string; note: string };
  exporter?: { judged_wrong?: { note: string } };
  definitions?: Record<string, string>;
  checks?: { name: string; passed: boolean; detail: string }[];
  result?: Result;
  data_path?: string;
  arguments?: Values;
  run_again?: Call;
  code?: string;
  edits?: string[];
  alternatives?: { summary: string; code: string; steps: string[]; own_steps: string[] }[];
  replaced?: { version: number; answer: string; same_answer: boolean; signature: string[] };
  reason?: string;
}

/** A parameter's value in a call with these arguments. A null that was given is not the default. */
export const argument = ({ tool }: Reply, given: Values | undefined, name: string): Value =>
  (given && Object.hasOwn(given, name) ? given[name] : tool?.input_schema.properties[name]?.default) ?? null;

/** What a part of a report gave, under its own names. */
export function resultOfPart(report: Result, part: Part): Result {
  const own = (name: string) => name.replace(`${part.title}: `, "");
  return {
    ...part,
    values: Object.fromEntries(
      Object.entries(report.values)
        .filter(([name]) => part.values.includes(name))
        .map(([name, value]) => [own(name), value]),
    ),
    tables: report.tables
      .filter((_, place) => part.tables.includes(place))
      .map((table) => ({ ...table, name: own(table.name) })),
    plots: report.plots.filter((_, place) => part.plots.includes(place)),
  };
}

/** What a report says of itself. */
export function withoutParts(report: Result, parts: Part[]): Result {
  const said = new Set(
    parts.flatMap((part) =>
      [...part.cautions.map((one) => one.text), ...part.warnings].map((text) => `${part.title}: ${text}`),
    ),
  );
  return {
    ...report,
    values: {},
    tables: [],
    plots: [],
    steps: [],
    stdout: "",
    cautions: report.cautions.filter((one) => !said.has(one.text)),
    warnings: report.warnings.filter((text) => !said.has(text)),
  };
}
