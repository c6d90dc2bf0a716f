// A person's verdict on the tool, or their choice between its readings.
import { useState } from "preact/hooks";
import { type Answer, call } from "./host";
import { Button, Failure, Sentence, useAction } from "./parts";
import type { Call, Reply } from "./reply";
import { runAgain } from "./rerun";

const MAX_NOTE_CHARACTERS = 2000;

interface Reviewed {
  tool: { version: number };
  verdict: string;
  detail: string;
}

interface Props {
  reply: Reply;
  again: Call;
  show: (answer: Answer, news: string) => void;
}

function useVerdict({ again, show }: Props) {
  const { busy, failure, run } = useAction();
  const [outcome, setOutcome] = useState("");
  function give(verdict: "right" | "wrong", more: { note?: string; reading?: number }) {
    run(async () => {
      setOutcome("");
      const given = { name: again.name, version: again.version, verdict, ...more };
      const { tool, detail } = (await call<Reviewed>("review_in_view", given)).reply;
      setOutcome(`Recorded as ${verdict}. ${detail}`);
      // Another reading is another version, whose parameters may differ.
      const judged =
        tool.version === again.version ? again : { ...again, version: tool.version, arguments: {} };
      show(
        await runAgain(judged),
        `The user called ${again.name} ${verdict}, and that is recorded. ${more.note ?? ""}`,
      );
    });
  }
  return { busy, failure, outcome, give };
}

/** An approval is of the tool's answer to its question, so a run that `departs` from that cannot earn one. */
export function Verdict(props: Props & { departs: boolean }) {
  const { busy, failure, outcome, give } = useVerdict(props);
  const [note, setNote] = useState("");
  return (
    <section class="part" aria-label="Your verdict">
      <div class="fields">
        <label class="wide">
          <span>Is this answer right? Add a note, if you like</span>
          <input
            value={note}
            maxLength={MAX_NOTE_CHARACTERS}
            onInput={(event) => setNote(event.currentTarget.value)}
          />
        </label>
        <Button busy={busy || props.departs} onPress={() => give("right", { note })}>
          Right
        </Button>
        <Button busy={busy} onPress={() => give("wrong", { note })}>
          Wrong
        </Button>
      </div>
      {props.departs && (
        <p class="quiet">
          A verdict is on the tool, not on this run's changes. To call it right, first run it without them.
        </p>
      )}
      <p class="quiet" role="status">
        {outcome && <Sentence text={outcome} />}
      </p>
      <Failure text={failure} />
    </section>
  );
}

export function Readings(props: Props) {
  const { busy, failure, give } = useVerdict(props);
  const { alternatives = [], result, code } = props.reply;
  const own = {
    summary: result?.summary,
    code,
    steps: [...new Set(alternatives.flatMap((one) => one.own_steps))],
  };
  return (
    <section class="notice caution" aria-label="Readings">
      <strong>The solutions disagreed. Which reading did you mean?</strong>
      <div class="readings">
        {[own, ...alternatives].map((reading, place) => (
          <div>
            <p class="summary">{reading.summary}</p>
            <ul>
              {reading.steps.map((step) => (
                <li>{step}</li>
              ))}
            </ul>
            <details>
              <summary>Code of reading {place + 1}</summary>
              <pre>{reading.code}</pre>
            </details>
            <Button busy={busy} onPress={() => give("right", { reading: place + 1 })}>
              Keep reading {place + 1}
            </Button>
          </div>
        ))}
      </div>
      <Failure text={failure} />
    </section>
  );
}
