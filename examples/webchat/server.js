// Serves the page and the API on loopback, at $PORT or 8080.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import express from "express";
import { UsherError } from "usher-client";
import { ZodError } from "zod";
import { advice, Refusal } from "./advice.js";
import { chat } from "./routes/conversations.js";
import { events } from "./routes/events.js";
import { files, MOST_TRANSFER_HOURS } from "./routes/files.js";
import { me } from "./routes/me.js";
import { signIn } from "./routes/sign-in.js";
import { team } from "./routes/team.js";
import { reports } from "./routes/usage.js";
import * as standing from "./standing.js";
import { rejoinAll } from "./turns.js";

const BROWSER_LIBRARIES = ["lit-html", "marked", "dompurify", "@highlightjs/cdn-assets"];

/** @param {string} path */
const here = (path) => fileURLToPath(new URL(path, import.meta.url));

// The browser runs and loads only what this server sends. The import map is the one inline script.
function contentPolicy() {
  const page = readFileSync(here("public/index.html"), "utf8");
  const importMap = page.match(/<script type="importmap">(.*?)<\/script>/s)?.[1] ?? "";
  const hash = createHash("sha256").update(importMap).digest("base64");
  const nothing = ["object-src", "base-uri", "form-action", "frame-src", "frame-ancestors"];
  const rules = ["default-src 'self'", `script-src 'self' 'sha256-${hash}'`];
  return [...rules, ...nothing.map((rule) => `${rule} 'none'`)].join("; ");
}

const HEADERS = {
  "content-security-policy": contentPolicy(),
  "cross-origin-opener-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

/** @type {(error: any, toAdmin: boolean) => Refusal} */
function asRefusal(error, toAdmin) {
  if (error instanceof Refusal) return error;
  if (error instanceof ZodError) return new Refusal(400, error.issues[0].message);
  if (error.status === 413)
    return new Refusal(413, "Shorten your message, or attach it as a file.");
  if (error.status < 500) return new Refusal(error.status, "The request is malformed.");
  if (!(error instanceof UsherError)) {
    console.error(error);
    return new Refusal(500, advice("internal"));
  }
  console.error(error.code, JSON.stringify(error.message));
  return new Refusal(422, toAdmin ? `usher: ${error.message}` : advice(error.code));
}

/** @type {express.ErrorRequestHandler} */
function explain(error, _request, response, next) {
  if (response.destroyed) return;
  if (response.headersSent) return next(error);
  const { status, message } = asRefusal(error, Boolean(response.locals.toAdmin));
  response.status(status).json({ error: message });
}

const app = express().disable("x-powered-by").disable("etag").set("trust proxy", "loopback");
app.use((_request, response, next) => {
  response.set(HEADERS);
  next();
});
app.use("/api", async (_request, response, next) => {
  response.set("cache-control", "no-store");
  await standing.refresh();
  next();
});
app.use(express.static(here("public")));
for (const name of BROWSER_LIBRARIES)
  app.use(`/lib/${name}`, express.static(here(`node_modules/${name}`)));
app.use("/api", files); // before the parser, since an upload may be JSON too
app.use("/api", express.json({ limit: "1mb" }), signIn, me, chat, events, team, reports);
app.use(() => {
  throw new Refusal(404, "There is no such page.");
});
app.use(explain);

/** @param {string} message */
function fail(message) {
  console.error(`webchat: ${message}`);
  process.exit(1);
}

const port = process.env.PORT ?? "8080";
if (!/^\d+$/.test(port) || Number(port) > 65535) fail("PORT is not a port; give 0 to 65535");
const server = app.listen(Number(port), "127.0.0.1", (error) => {
  if (error) fail(`${error.message}; set PORT to a free one`);
  rejoinAll();
  const address = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`listening on http://127.0.0.1:${address.port}`);
});
// Node's own limit would cut an upload after five minutes.
server.requestTimeout = MOST_TRANSFER_HOURS * 3_600_000;
