// Follows a running job until it ends, and cancels it.
import { useEffect, useState } from "preact/hooks";
import { type Answer, call } from "./host";
import { Button, Failure, useAction } from "./parts";
import type { Reply } from "./reply";

const WAIT_SECONDS = 2;

interface Props {
  reply: Reply;
  watchAtOnce: boolean;
  show: (answer: Answer) => void;
}

export function Job({ reply, watchAtOnce, show }: Props) {
  const { job_id } = reply;
  const [watching, setWatching] = useState(watchAtOnce);
  const polling = useAction();
  const cancelling = useAction();

  useEffect(() => {
    if (!watching) return;
    let wanted = true;
    polling
      .run(async () => {
        while (wanted) {
          const answer = await call("get_job", { job_id, wait_seconds: WAIT_SECONDS });
          if (wanted) show(answer);
          if (answer.reply.status !== "running") return;
        }
      })
      .then(() => setWatching(false));
    return () => {
      wanted = false;
    };
  }, [watching]);

  return (
    <section aria-label="Running job">
      <div class="row">
        {watching && <progress aria-label="Working" />}
        <span role="status">{polling.failure ? "" : (reply.progress ?? "Running")}</span>
        {!watching && <Button onPress={() => setWatching(true)}>Watch</Button>}
        <Button
          busy={cancelling.busy}
          onPress={() => cancelling.run(async () => show(await call("cancel_job", { job_id })))}
        >
          Cancel
        </Button>
      </div>
      <Failure text={cancelling.failure || polling.failure} />
    </section>
  );
}
