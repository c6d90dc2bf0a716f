// Small pieces that several parts of the page use.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { messageOf } from "./host";

/** One of the server's sentences, in which a `name` in backticks is code. */
export function Sentence({ text }: { text: string }) {
  return <>{text.split(/`([^`\n]+)`/).map((piece, place) => (place % 2 ? <code>{piece}</code> : piece))}</>;
}

export function Failure({ text }: { text: string }) {
  return text ? (
    <p class="notice failure" role="alert">
      <Sentence text={text} />
    </p>
  ) : null;
}

export function Notices({ title, texts }: { title: string; texts: string[] }) {
  return texts.length ? (
    <div class="notice caution">
      <strong>{title}</strong>
      <ul>
        {texts.map((text) => (
          <li>{text}</li>
        ))}
      </ul>
    </div>
  ) : null;
}

/** While busy it ignores presses but is not disabled, which would drop the keyboard's focus. */
export function Button(props: { busy?: boolean; onPress: () => void; children: ComponentChildren }) {
  return (
    <button type="button" aria-disabled={props.busy} onClick={() => props.busy || props.onPress()}>
      {props.children}
    </button>
  );
}

/** Runs calls to the server, and keeps whether one is under way and why the last one failed. */
export function useAction() {
  const [busy, setBusy] = useState(false);
  const [failure, setFailure] = useState("");
  async function run(work: () => Promise<unknown>) {
    setBusy(true);
    setFailure("");
    await work().catch((error) => setFailure(messageOf(error)));
    setBusy(false);
  }
  return { busy, failure, run };
}
