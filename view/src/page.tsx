// The whole page for one call, and for the runs that the person makes from it.
import { Fragment } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Code } from "./code";
import { type Answer, tellModel } from "./host";
import { Job } from "./job";
import { Label } from "./label";
import { Failure, Notices } from "./parts";
import { argument, type Reply, type Values } from "./reply";
import { Files, Rerun } from "./rerun";
import { type Images, ResultView } from "./result";
import { asJson, inFull, sourceName } from "./values";
import { Readings, Verdict } from "./verdict";

/** The arguments of the call that opened the view. */
export interface Asked {
  query?: string;
  code?: string;
  job_id?: string;
  where?: string;
}

/** Charts are attached in order, but any may have been left out. Then they are read as resources. */
function imagesOf({ reply, images }: Answer): Images {
  const plots = reply.result?.plots ?? [];
  return plots.length === images.length
    ? Object.fromEntries(plots.map(({ path }, at) => [path, images[at]]))
    : {};
}

/** How this run departs from the question. `about` holds the arguments that its words speak of. */
function departuresOf(reply: Reply, asked: Asked, about: Values | undefined): string[] {
  const where = reply.run_again ? reply.run_again.where : asked.where;
  const changed = Object.entries(reply.arguments ?? {}).flatMap(([name, value]) =>
    asJson(value) === asJson(argument(reply, about, name)) ? [] : [`${name} = ${inFull(value)}`],
  );
  return where ? [...changed, `only rows where ${where}`] : changed;
}

function Heading({
  reply,
  query,
  departures,
}: {
  reply: Reply;
  query: string | undefined;
  departures: string[];
}) {
  const question = reply.question ?? query ?? reply.tool?.description;
  const { sheet, table } = reply.run_again?.read_options ?? {};
  const within = [sheet !== undefined && `, sheet ${sheet}`, table && `, table ${table}`]
    .filter(Boolean)
    .join("");
  const sources = reply.result?.sources?.map(
    (one, place) =>
      sourceName(one.data_path) +
      (place ? "" : within) +
      (one.fetched_at ? `, fetched ${one.fetched_at}` : ""),
  );
  return (
    <header>
      {question && <h1>{question}</h1>}
      {departures.length > 0 && <p class="departure">But with {departures.join("; ")}</p>}
      <p class="quiet">{sources?.join(" · ") ?? sourceName(reply.data_path ?? "")}</p>
    </header>
  );
}

export function Page({ first, asked }: { first: Answer; asked: Asked }) {
  const answersQuery = (reply: Reply) => ["promoted", "reused"].includes(reply.status) && reply;
  const [{ answer, turn, original }, setState] = useState({
    answer: first,
    turn: 0,
    original: answersQuery(first.reply),
  });
  const { reply } = answer;
  const { result, status, run_again: again } = reply;

  function show(answer: Answer, news = "") {
    const isRunning = answer.reply.status === "running";
    setState((before) =>
      // A slow poll must not bring back a job that has been cancelled.
      isRunning && before.answer.reply.status !== "running"
        ? before
        : {
            answer,
            turn: before.turn + Number(!isRunning),
            original: before.original || answersQuery(answer.reply),
          },
    );
    if (isRunning) return;
    // The lean text leaves out what its caller gave, and here the model was not the caller.
    const made = answer.reply.run_again ? `The call behind it: ${asJson({ ...answer.reply.run_again })}` : "";
    tellModel(`${news}\nToolkiln's view now shows the user this:\n\n${answer.text}\n\n${made}`.trim());
  }

  // The button that was pressed may have gone, as Cancel does, and the keyboard's place with it.
  const shown = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (turn && document.hasFocus() && document.activeElement === document.body)
      shown.current?.focus({ preventScroll: true });
  }, [turn]);

  const query = (original ? original.question : undefined) ?? asked.query;
  const departures = departuresOf(reply, asked, original && query ? original.arguments : undefined);
  return (
    <>
      <Heading reply={reply} query={query} departures={departures} />
      {/* A model that follows a job opens a view with each call, and one watcher is enough. */}
      {status === "running" && <Job reply={reply} watchAtOnce={!asked.job_id} show={show} />}
      {status === "cancelled" && <p role="status">The job was cancelled, and no tool was saved.</p>}
      {status === "rejected" && (
        <Failure text={`No answer was found, and no tool was saved.\n${reply.reason ?? ""}`} />
      )}
      <div aria-live="polite" ref={shown} tabIndex={-1}>
        <Fragment key={`${turn} ${result?.summary}`}>
          {result && (
            <ResultView result={result} images={imagesOf(answer)}>
              {status === "running" ? (
                <Notices title="Provisional" texts={["This answer is unconfirmed, and may still change."]} />
              ) : (
                <Label reply={reply} />
              )}
              {again && Boolean(reply.alternatives?.length) && (
                <Readings reply={reply} again={again} show={show} />
              )}
            </ResultView>
          )}
          {!result && reply.tool && <Label reply={reply} />}
        </Fragment>
      </div>
      {again && <Rerun key={`run ${again.version}`} reply={reply} again={again} show={show} />}
      <Files files={result?.files ?? []} />
      {again && <Verdict reply={reply} again={again} show={show} departs={departures.length > 0} />}
      {status !== "running" && (
        <Code key={`code ${reply.tool?.version}`} reply={reply} snippet={asked.code} />
      )}
    </>
  );
}
