// The whole page for one call, and for the runs that the person makes from it.
import { Fragment } from "preact";
import { useState } from "preact/hooks";
import { Code } from "./code";
import { type Answer, tellModel } from "./host";
import { Job } from "./job";
import { Label } from "./label";
import { Failure, Notices } from "./parts";
import type { Reply, Values } from "./reply";
import { Files, Rerun } from "./rerun";
import { type Images, ResultView } from "./result";
import { asJson, fileName, inFull } from "./values";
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

/** The question, and how this run departs from it. `about` holds the arguments that its words speak of. */
function Heading({ reply, asked, about }: { reply: Reply; asked: Asked; about: Values | undefined }) {
  const question = reply.question ?? asked.query ?? reply.tool?.description;
  const where = reply.run_again ? reply.run_again.where : asked.where;
  const departures = Object.entries(reply.arguments ?? {}).flatMap(([name, value]) => {
    const spoken = about?.[name] ?? reply.tool?.input_schema.properties[name]?.default ?? null;
    return asJson(value) === asJson(spoken) ? [] : [`${name} = ${inFull(value)}`];
  });
  if (where) departures.push(`only rows where ${where}`);
  const sources = reply.result?.sources?.map(
    (one) => fileName(one.data_path) + (one.fetched_at ? `, fetched ${one.fetched_at}` : ""),
  );
  return (
    <header>
      {question && <h1>{question}</h1>}
      {departures.length > 0 && <p class="departure">But with {departures.join("; ")}</p>}
      <p class="quiet">{sources?.join(" · ") ?? fileName(reply.data_path ?? "")}</p>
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
    if (!isRunning) tellModel(`${news}\nToolkiln's view now shows the user this:\n\n${answer.text}`.trim());
  }

  const question = original ? { ...asked, query: original.question ?? asked.query } : asked;
  const about = original && question.query ? original.arguments : undefined;
  return (
    <>
      <Heading reply={reply} asked={question} about={about} />
      {/* A model that follows a job opens a view with each call, and one watcher is enough. */}
      {status === "running" && <Job reply={reply} watchAtOnce={!asked.job_id} show={show} />}
      {status === "cancelled" && <p role="status">The job was cancelled, and no tool was saved.</p>}
      {status === "rejected" && (
        <Failure text={`No answer was found, and no tool was saved.\n${reply.reason ?? ""}`} />
      )}
      <div aria-live="polite">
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
      {again && <Verdict reply={reply} again={again} show={show} />}
      {status !== "running" && (
        <Code key={`code ${reply.tool?.version}`} reply={reply} snippet={asked.code} />
      )}
    </>
  );
}
