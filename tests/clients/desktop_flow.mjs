// Uses the TypeScript SDK as Claude Desktop does: its default timeout, one tools/list, a server started
// from "/", objects sent as JSON strings. Usage: node desktop_flow.mjs CLIENTS_DIR CONFIG QUESTION FILE
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const [clients, config, query, data_path] = process.argv.slice(2);
const require = createRequire(`${clients}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const server = JSON.parse(readFileSync(config, "utf8")).mcpServers.toolkiln;
const client = new Client({ name: "desktop-flow", version: "1" });
const errors = [];
client.onerror = (error) => errors.push(String(error)); // Such as a line on stdout that is not protocol.
await client.connect(new StdioClientTransport({ ...server, cwd: "/", env: { ...server.env, PATH: "/usr/bin:/bin" } }));

async function call(name, args) {
  const result = await client.callTool({ name, arguments: args });
  if (result.isError) throw new Error(result.content[0].text);
  return result.structuredContent;
}

try {
  const listed = (await client.listTools()).tools.map((tool) => tool.name);
  const replies = [await call("generate_tool", { query, data_path })];
  while (replies.at(-1).status === "running") {
    replies.push(await call("get_job", { job_id: replies[0].job_id }));
  }
  const name = replies.at(-1).tool.name;
  const ran = await call("run_tool", { name, data_path, arguments: '{"column": "bmi"}' });
  console.log(JSON.stringify({ listed, replies, ran, errors }));
} finally {
  await client.close();
}
