// Builds the view into one page. The page is committed, so that an install from git needs no Node.
import { readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const PAGE = "../src/toolkiln/server/view.html";
const BUNDLED = ["@modelcontextprotocol/ext-apps", "@modelcontextprotocol/client", "preact", "zod"];

const built = (entry) =>
  buildSync({ entryPoints: [entry], bundle: true, minify: true, write: false, target: "es2022" })
    .outputFiles[0].text;

const licences = new Set(BUNDLED.map((name) => readFileSync(`node_modules/${name}/LICENSE`, "utf8")));
const page = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Toolkiln</title>
<style>${built("src/style.css")}</style>
</head>
<body>
<main></main>
<script>${built("src/main.tsx")}</script>
<!-- Built from view/ by \`make view\`. It includes ${BUNDLED.join(", ")}, under these licences.

${[...licences].join("\n")}-->
</body>
</html>
`;

if (!process.argv.includes("--check")) writeFileSync(PAGE, page);
else if (readFileSync(PAGE, "utf8") !== page) throw new Error(`${PAGE} is out of date. Run \`make view\`.`);
