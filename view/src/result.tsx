// What a run gave: its figures, then its label, cautions, charts, tables and steps.
import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { readResource } from "./host";
import { Badges, witnessSentences } from "./label";
import { Failure, Notices, useAction } from "./parts";
import { type Result, resultOfPart, type Value, withoutParts } from "./reply";
import { TableView } from "./table";
import { fileName, forReading, inFull } from "./values";

const FIGURES_SHOWN = 12;
const LONGEST_HEADLINE = 40;

/** Base64, by the chart's path. */
export type Images = Record<string, string | undefined>;

interface Props {
  result: Result;
  images: Images;
  children?: ComponentChildren; // The label.
}

export function ResultView({ result, images, children }: Props) {
  if (!result.parts) {
    return (
      <SingleResult result={result} images={images}>
        {children}
      </SingleResult>
    );
  }
  return (
    <>
      <SingleResult result={withoutParts(result, result.parts)} images={images}>
        {children}
      </SingleResult>
      {result.parts.map((part) => (
        <section class="part" aria-label={part.title}>
          <h2>{part.title}</h2>
          {Object.keys(part.arguments).length > 0 && (
            <p class="quiet">
              With{" "}
              {Object.entries(part.arguments)
                .map(([name, value]) => `${name} = ${inFull(value)}`)
                .join("; ")}
            </p>
          )}
          {part.error ? (
            <Failure text={part.error} />
          ) : (
            <SingleResult result={resultOfPart(result, part)} images={images}>
              <p class="quiet">
                <Badges verification={part.verification} approved={part.approved} />
                {witnessSentences(part.witnesses)}
                {part.verification === "confirmed" && " That was when its tool was checked, not on this run."}
              </p>
            </SingleResult>
          )}
        </section>
      ))}
    </>
  );
}

function SingleResult({ result, images, children }: Props) {
  const values = Object.entries(result.values);
  const isOneValue = values.length === 1 && !result.tables.length && !result.plots.length;
  // A kit's summary says more than its figure, and "undefined" says more than a dash.
  const repeats = values.some(
    ([name, value]) =>
      value !== null && ["The result is ", `${name} = `].some((start) => result.summary.startsWith(start)),
  );
  return (
    <>
      {!(isOneValue && repeats) && <p class="summary">{result.summary}</p>}
      <Figures values={values.slice(0, FIGURES_SHOWN)} isHeadline={isOneValue} />
      {values.length > FIGURES_SHOWN && (
        <details>
          <summary>{values.length - FIGURES_SHOWN} more</summary>
          <Figures values={values.slice(FIGURES_SHOWN)} isHeadline={false} />
        </details>
      )}
      {children}
      <Notices title="Cautions" texts={result.cautions.map((caution) => caution.text)} />
      <Notices title="Warnings" texts={result.warnings} />
      {result.plots.map(
        ({ path }) => path && <Chart path={path} data={images[path]} about={result.summary} />,
      )}
      {result.tables.map((table) => (
        <TableView table={table} />
      ))}
      {result.stdout.trim() && <pre>{result.stdout}</pre>}
      {result.steps.length > 0 && (
        <ol class="steps" aria-label="Steps">
          {result.steps.map(({ text, rows }) => (
            <li>
              {text}
              {rows !== null && !text.startsWith("Read ") && `: ${rows.toLocaleString("en")}`}
            </li>
          ))}
        </ol>
      )}
    </>
  );
}

function Figures({ values, isHeadline }: { values: [string, Value][]; isHeadline: boolean }) {
  return values.length ? (
    <dl class="figures">
      {values.map(([name, value]) => {
        const text = forReading(value);
        const isLong = text.length > LONGEST_HEADLINE;
        return (
          <div class={isLong ? "long" : isHeadline ? "headline" : undefined}>
            <dt hidden={isHeadline && name === "value"}>{name}</dt>
            <dd title={inFull(value)}>{text.includes("\n") ? <pre>{text}</pre> : text}</dd>
          </div>
        );
      })}
    </dl>
  ) : null;
}

/** On a canvas, since a host's policy may allow no image address, not even `data:`. */
function Chart({ path, data, about }: { path: string; data: string | undefined; about: string }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const { failure, run } = useAction();
  useEffect(() => {
    run(async () => {
      const file = data ? { blob: data } : await readResource(`toolkiln://plots/${fileName(path)}`);
      const bytes = Uint8Array.from(atob("blob" in file ? file.blob : ""), (byte) => byte.charCodeAt(0));
      const image = await createImageBitmap(new Blob([bytes]));
      if (!canvas.current) return;
      Object.assign(canvas.current, { width: image.width, height: image.height });
      canvas.current.getContext("2d")?.drawImage(image, 0, 0);
    });
  }, []);
  return failure ? (
    <Failure text={failure} />
  ) : (
    <canvas ref={canvas} role="img" aria-label={`Chart. ${about}`} />
  );
}
