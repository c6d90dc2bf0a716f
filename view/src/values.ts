// How values are written and ordered.
import type { Value } from "./reply";

const DIGITS = 6;
const NUMERAL = /^-?\d+(\.\d+)?$/;
const collator = new Intl.Collator(undefined, { numeric: true });

export const isNumber = (value: Value | undefined): value is number | bigint =>
  typeof value === "number" || typeof value === "bigint";

/** A float this large, or an integer that JSON.parse has rounded. */
const isRounded = (value: Value) => typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;

export function asJson(value: Value): string {
  if (Array.isArray(value)) return `[${value.map(asJson).join(", ")}]`;
  if (value && typeof value === "object") {
    const entries = Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}: ${asJson(item)}`);
    return `{${entries.join(", ")}}`;
  }
  if (isRounded(value)) return `≈${Number(value).toPrecision(DIGITS)}`;
  return typeof value === "bigint" ? String(value) : JSON.stringify(value);
}

export const inFull = (value: Value): string => (typeof value === "string" ? value : asJson(value));

/** Six significant digits, but never fewer than two decimals. Trailing zeros show that it was rounded. */
export function forReading(value: Value): string {
  if (value === null) return "–";
  if (typeof value !== "number" || isRounded(value)) return inFull(value);
  const rounded = Math.abs(value) >= 10 ** (DIGITS - 2) ? value.toFixed(2) : value.toPrecision(DIGITS);
  return Number(rounded) === value ? String(value) : rounded;
}

/** Numbers by size and before text. A decimal with many digits arrives as text. */
export function compare(left: Value, right: Value): number {
  const [a, b] = [left, right].map((value) =>
    isNumber(value) || NUMERAL.test(inFull(value)) ? Number(value) : null,
  ) as [number | null, number | null];
  if (a === null || b === null) {
    return a === b ? collator.compare(inFull(left), inFull(right)) : a === null ? 1 : -1;
  }
  return a - b || Math.sign(a) * collator.compare(inFull(left), inFull(right));
}

export const fileName = (path: string): string => path.split(/[\\/]/).pop() || path;

export const sourceName = (path: string): string =>
  path.startsWith("toolkiln://results/") ? "pasted rows or an earlier result" : fileName(path);

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
