// Serves the page and the API on loopback, at $PORT or 8080.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { Refusal, serveApi } from "./api.js";

/** @import { IncomingMessage, ServerResponse } from "node:http" */

const FILES = new Map([
  ["/", { name: "index.html", type: "text/html" }],
  ["/app.js", { name: "app.js", type: "text/javascript" }],
  ["/transcript.js", { name: "transcript.js", type: "text/javascript" }],
  ["/style.css", { name: "style.css", type: "text/css" }],
]);

const HEADERS = new Map([
  ["content-security-policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"],
  ["x-content-type-options", "nosniff"],
  ["cache-control", "no-store"],
]);

/**
 * @param {ServerResponse} response
 * @param {number} status
 * @param {object} value
 */
function sendJson(response, status, value) {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
}

/**
 * @param {IncomingMessage} request
 * @param {ServerResponse} response
 */
async function serve(request, response) {
  const [path] = (request.url ?? "").split("?");
  const file = FILES.get(path);
  if (file) {
    const content = readFileSync(new URL(`public/${file.name}`, import.meta.url));
    response.writeHead(200, { "content-type": `${file.type}; charset=utf-8` }).end(content);
  } else if (path.startsWith("/api/")) {
    const answer = await serveApi(path, request, response);
    if (answer) sendJson(response, 200, answer);
  } else {
    throw new Refusal(404, "There is no such page.");
  }
}

/** @param {string} message */
function fail(message) {
  console.error(`webchat: ${message}`);
  process.exit(1);
}

const server = createServer((request, response) => {
  response.setHeaders(HEADERS);
  serve(request, response).catch((error) => {
    if (error instanceof Refusal) return sendJson(response, error.status, { error: error.message });
    console.error(error);
    if (response.headersSent) response.destroy();
    else sendJson(response, 500, { error: "Something went wrong on the server. Tell your admin." });
  });
});

const port = process.env.PORT ?? "8080";
if (!/^\d+$/.test(port) || Number(port) > 65535) fail("PORT is not a port; give 0 to 65535");
server.on("error", (error) => fail(`${error.message}; set PORT to a free one`));
server.listen(Number(port), "127.0.0.1", () => {
  const address = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`listening on http://127.0.0.1:${address.port}`);
});
