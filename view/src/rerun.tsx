// Runs the tool again with other arguments or another filter, and saves its answer.
import { useState } from "preact/hooks";
import { type Answer, call, canDownload, download } from "./host";
import { Button, Failure, useAction } from "./parts";
import type { Call, Reply, SavedFile, Schema, Value } from "./reply";
import { asJson, inFull } from "./values";

const asTyped = (value: Value) => (value === null ? "" : inFull(value));

/** The server reads text as a parameter's type. Only an untyped one is read here, unless it held text. */
function literal(typed: string, before: Value, schema: Schema | undefined): string {
  if (typed === "") return "null";
  if (!schema?.type && typeof before !== "string") {
    try {
      JSON.parse(typed);
      return typed;
    } catch {
      // Then it is text.
    }
  }
  return JSON.stringify(typed);
}

/** The arguments go as JSON text, in which a long integer keeps its digits. */
export function runAgain(again: Call, changes: object = {}, literals: Record<string, string> = {}) {
  const entries = Object.entries(again.arguments).map(
    ([name, value]) =>
      `${JSON.stringify(name)}: ${Object.hasOwn(literals, name) ? literals[name] : asJson(value)}`,
  );
  return call("run_tool", { ...again, arguments: `{${entries.join(", ")}}`, ...changes });
}

export function Rerun({ reply, again, show }: { reply: Reply; again: Call; show: (answer: Answer) => void }) {
  const [typed, setTyped] = useState<Record<string, string>>({});
  const [first] = useState(again.arguments); // What a run in between held must not change how a field is read.
  const [where, setWhere] = useState(again.where ?? "");
  const { busy, failure, run } = useAction();
  const schemas = reply.tool?.input_schema.properties ?? {};

  function submit(saveAs?: string) {
    const literals = Object.entries(typed).map(([name, text]) => [
      name,
      literal(text, first[name] ?? null, schemas[name]),
    ]);
    const changes = { where: where.trim() || undefined, save_as: saveAs };
    run(async () => show(await runAgain(again, changes, Object.fromEntries(literals))));
  }
  // Not a form: a host's frame may forbid forms, and then no submit event fires.
  const onKeyDown = (event: KeyboardEvent) =>
    event.key === "Enter" && !event.isComposing && !busy && submit();

  return (
    <section class="part" aria-label="Run again">
      <div class="fields">
        {Object.entries(again.arguments).map(([name, value]) => {
          const schema = schemas[name];
          const choices = schema?.type === "boolean" ? [true, false] : schema?.enum;
          const field = {
            "aria-label": name,
            value: Object.hasOwn(typed, name) ? typed[name] : asTyped(value),
            onInput: (event: Event) =>
              setTyped({ ...typed, [name]: (event.target as HTMLInputElement).value }),
          };
          return (
            <div title={schema?.description}>
              <span aria-hidden="true">{name}</span>
              {choices ? (
                <select {...field}>
                  {[...new Set([...choices, first[name] ?? null, value].map(asTyped))].map((choice) => (
                    <option value={choice}>{choice}</option>
                  ))}
                </select>
              ) : (
                <input {...field} onKeyDown={onKeyDown} />
              )}
            </div>
          );
        })}
        <label class="wide">
          <span>Only rows where</span>
          <input
            value={where}
            placeholder="a SQL condition, such as year = 2025"
            onInput={(event) => setWhere(event.currentTarget.value)}
            onKeyDown={onKeyDown}
          />
        </label>
      </div>
      <div class="row">
        <Button busy={busy} onPress={submit}>
          Run again
        </Button>
        <Button busy={busy} onPress={() => submit("xlsx")}>
          Save workbook
        </Button>
        <span class="quiet" role="status">
          {busy && "Running…"}
        </span>
      </div>
      <Failure text={failure && `${failure}\nThe answer above is from the run before.`} />
    </section>
  );
}

export function Files({ files }: { files: SavedFile[] }) {
  const { busy, failure, run } = useAction();
  return (
    <>
      {files.map(({ path, uri }) => (
        <p class="row">
          <span>
            Saved as <code>{path}</code>
          </span>
          {uri && canDownload() && (
            <Button busy={busy} onPress={() => run(() => download(uri))}>
              Download
            </Button>
          )}
        </p>
      ))}
      <Failure text={failure} />
    </>
  );
}
