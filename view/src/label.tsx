// What an answer rests on, in plain words.
import { Notices, Sentence } from "./parts";
import { argument, type Reply, type Witness } from "./reply";
import { asJson, fileName, inFull, sourceName } from "./values";

export function Badges({ verification, approved }: { verification: string; approved: boolean }) {
  const isConfirmed = verification === "confirmed";
  return (
    <>
      <span class={isConfirmed ? "badge good" : "badge doubtful"}>
        {isConfirmed ? "Confirmed" : "Unconfirmed"}
      </span>
      {approved && <span class="badge good">Approved</span>}
    </>
  );
}

function who({ kind, language, by }: Witness): string {
  if (kind === "expected") return "The expected answer";
  return `A second solution, in ${language === "sql" ? "SQL" : "pandas"} by ${by === "caller" ? "the assistant" : by},`;
}

export function witnessSentences(witnesses: Witness[]): string {
  return witnesses.map((one) => `${who(one)} ${one.agreed ? "agreed" : "did not agree"}.`).join(" ");
}

/** A label is earned once, so it says less about any later run, even of a file with the same name. */
function earnedElsewhere(reply: Reply): string {
  const { status, verification, approved, evidence, data_path, run_again } = reply;
  if (status === "promoted" || !evidence || !(verification === "confirmed" || approved)) return "";
  const file =
    fileName(evidence.data_path) === fileName(data_path ?? "")
      ? evidence.data_path
      : sourceName(evidence.data_path);
  const differences = [
    data_path !== evidence.data_path && `on ${file || "another file"}`,
    ...Object.entries(evidence.arguments).map(
      ([name, value]) =>
        asJson(argument(reply, reply.arguments, name)) !== asJson(value) && `with ${name} = ${inFull(value)}`,
    ),
    run_again?.where && "without this filter",
  ].filter(Boolean);
  return `The tool was checked ${differences.join(", ") || "earlier"}; this run was not checked again.`;
}

export function Label({ reply }: { reply: Reply }) {
  const { verification, approved, witnesses = [], evidence, replaced, exporter } = reply;
  if (!verification) return <p class="quiet">A snippet, run once. Nothing has checked this answer.</p>;
  const failed = (reply.checks ?? []).filter((check) => !check.passed);
  const isConfirmed = verification === "confirmed";
  return (
    <>
      <p class="label quiet">
        <Badges verification={verification} approved={Boolean(approved)} />
        {!isConfirmed && !witnesses.length && "No independent evidence backs this answer. "}
        {witnessSentences(witnesses)}{" "}
        {!(isConfirmed && witnesses.length) && <Sentence text={evidence?.detail ?? ""} />}{" "}
        {earnedElsewhere(reply)}{" "}
        {approved && `A person called this tool right on ${approved.at.slice(0, 10)}. ${approved.note}`}
      </p>
      {Object.entries(reply.definitions ?? {}).map(([term, meaning]) => (
        <p class="quiet">
          Your definition of <strong>{term}</strong>: {meaning}
        </p>
      ))}
      {exporter?.judged_wrong && (
        <Notices
          title="Its exporter judged this tool wrong"
          texts={[exporter.judged_wrong.note || "No reason was given."]}
        />
      )}
      <Notices title="Failed checks" texts={failed.map((check) => `${check.name}: ${check.detail}`)} />
      {replaced && (
        <Notices
          title={`This replaces version ${replaced.version}`}
          texts={[
            replaced.same_answer ? "Its answer was the same." : `It gave: ${replaced.answer}`,
            ...replaced.signature,
          ]}
        />
      )}
    </>
  );
}
