// All that the view says to its host, and through it to the server.
import {
  App,
  applyDocumentTheme,
  applyHostStyleVariables,
  type McpUiHostContext,
  type McpUiToolResultNotification,
} from "@modelcontextprotocol/ext-apps/app-with-deps";
import type { Reply } from "./reply";

type ToolResult = McpUiToolResultNotification["params"];
type LongInteger = [path: (string | number)[], digits: string];

export interface Answer<Content = Reply> {
  reply: Content;
  text: string;
  images: string[];
}

export const app = new App({ name: "Toolkiln", version: "1" });

export function followTheme(context: McpUiHostContext | undefined): void {
  if (context?.theme) applyDocumentTheme(context.theme);
  if (context?.styles?.variables) applyHostStyleVariables(context.styles.variables);
}

/** Throws the server's message if the call failed. A rejection is an answer, since it has a reply. */
export function answerOf<Content = Reply>(result: ToolResult): Answer<Content> {
  const text = result.content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
  if (!result.structuredContent) throw new Error(text || "The server gave no answer.");
  for (const [path, digits] of (result._meta?.["toolkiln/integers"] ?? []) as LongInteger[]) {
    const holder = path.slice(0, -1).reduce((part, key) => Reflect.get(part, key), result.structuredContent);
    Reflect.set(holder, path.at(-1) ?? "", BigInt(digits));
  }
  const images = result.content.flatMap((block) => (block.type === "image" ? [block.data] : []));
  return { reply: result.structuredContent as Content, text, images };
}

export async function call<Content = Reply>(name: string, given: object): Promise<Answer<Content>> {
  return answerOf(await app.callServerTool({ name, arguments: { ...given } }));
}

export async function readResource(uri: string) {
  const [content] = (await app.readServerResource({ uri })).contents;
  if (!content) throw new Error("The server sent an empty file.");
  return content;
}

export const canDownload = (): boolean => Boolean(app.getHostCapabilities()?.downloadFile);

export async function download(uri: string): Promise<void> {
  await app.downloadFile({ contents: [{ type: "resource", resource: await readResource(uri) }] });
}

/** So that the model's next turn knows what the person sees. It starts no turn. */
export function tellModel(text: string): void {
  if (!app.getHostCapabilities()?.updateModelContext) return;
  app.updateModelContext({ content: [{ type: "text", text }] }).catch(console.warn);
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
