// What an answer rests on, in plain words.
import { Notices, Sentence } from "./parts";
import type { Reply, Witness } from "./reply";
import { asJson, fileName, inFull } from "./values";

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

/** A label is earned once, so it says less about a run that differs from that one. */
function earnedElsewhere({ verification, evidence, data_path, arguments: used, run_again }: Reply): string {
  if (verification !== "confirmed" || !evidence?.data_path) return "";
  const differences = [
    data_path !== evidence.data_path && `on ${fileName(evidence.data_path)}`,
    ...Object.entries(evidence.arguments).map(
      ([name, value]) => asJson(used?.[name] ?? null) !== asJson(value) && `with ${name} = ${inFull(value)}`,
    ),
    run_again?.where && "without this filter",
  ].filter(Boolean);
  return differences.length
    ? `The tool was checked ${differences.join(", ")}; this run was not checked again.`
    : "";
}

export function Label({ reply }: { reply: Reply }) {
  const { verification, approved, witnesses = [], evidence, replaced } = reply;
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
