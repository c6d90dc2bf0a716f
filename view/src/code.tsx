// The code behind an answer, folded away.
import { useState } from "preact/hooks";
import { call } from "./host";
import { Failure, Notices, useAction } from "./parts";
import type { Reply } from "./reply";

export function Code({ reply, snippet }: { reply: Reply; snippet: string | undefined }) {
  const { tool } = reply;
  const [loaded, setCode] = useState(reply.code);
  const code = loaded ?? (tool ? undefined : snippet);
  const { failure, run } = useAction();

  async function load() {
    const found = (
      await call<{ tool: { version: number }; source: string }>("inspect_tool", { name: tool?.name })
    ).reply;
    if (found.tool.version !== tool?.version) {
      throw new Error(`This answer is from version ${tool?.version}, which is no longer in service.`);
    }
    setCode(found.source);
  }

  return tool || code ? (
    <details
      class="part"
      open={!reply.result && reply.status !== "rejected"}
      onToggle={() => code || run(load)}
    >
      <summary>{tool ? `Code of ${tool.name}, version ${tool.version}` : "Code"}</summary>
      {code && <pre>{code}</pre>}
      <Notices title="Edits to the code" texts={reply.edits ?? []} />
      <Failure text={failure} />
    </details>
  ) : null;
}
