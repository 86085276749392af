// The backend cannot enter a home. Each operation is a run as the member, so the kernel decides
// what a path may reach, and no link or `..` gets further than the member could.
import { parse } from "node:path";
import { finished } from "node:stream";
import { pipeline } from "node:stream/promises";
import { Router } from "express";
import { files as filesOf, projects } from "usher-client";
import { z } from "zod";
import { Refusal } from "../advice.js";
import { linkTo } from "../entries.js";
import { signedIn } from "./sign-in.js";

export const MOST_UPLOAD_MB = 100;
export const MOST_TRANSFER_HOURS = 12;
const MOST_SILENCE_MS = 120_000;
const ATTACHMENTS = "uploads";
const MOST_LISTING_BYTES = 1_000_000;
const MOST_AT_ONCE = 8;

/** In base64url, since a name need not be UTF-8. */
export const Path = z
  .base64url("There is no such file or folder.")
  .max(6000)
  .transform((text) => Buffer.from(text, "base64url"));
const Name = z
  .string()
  .regex(
    /^(?!\.\.?$)[^/\p{Cc}]+$/u,
    "Rename the file: its name has a slash or a control character.",
  )
  .refine((name) => Buffer.byteLength(name) <= 255, "Shorten the file's name.");

/** @type {Map<string, number>} */
const underWay = new Map();

/**
 * The member's files, for as long as this request lasts.
 * @param {import("express").Request} request
 * @param {import("express").Response} response
 */
function home(request, response) {
  const member = signedIn(request).account;
  const count = () => underWay.get(member) ?? 0;
  if (count() >= MOST_AT_ONCE) throw new Refusal(429, "Wait for your other files first.");
  underWay.set(member, count() + 1);
  const stopper = new AbortController();
  response.setTimeout(MOST_SILENCE_MS); // a slow line may take hours, but a dead one is let go
  // Not the event "close", which has passed if the page gave the request up on its way here.
  finished(response, () => {
    underWay.set(member, count() - 1);
    stopper.abort();
  });
  return filesOf(member, { timeout: `${MOST_TRANSFER_HOURS}h`, signal: stopper.signal });
}

/** It is null if the rule has no projects. */
export const allProjects = () =>
  projects.list().catch((error) => (error.code === "not-allowed" ? null : Promise.reject(error)));

/** @param {string} member */
export const projectsOf = async (member) =>
  (await allProjects())?.filter(({ members }) => members.includes(member)) ?? [];

/**
 * An upload never replaces a file: a second "a.txt" becomes "a (2).txt".
 * @type {(wanted: string, others: {name: string}[]) => string}
 */
function freeName(wanted, others) {
  const taken = new Set(others.map(({ name }) => name));
  const { name: stem, ext } = parse(wanted);
  let name = wanted;
  for (let count = 2; taken.has(name); count++) name = `${stem} (${count})${ext}`;
  return name;
}

export const files = Router();

files.get("/folder", async (request, response) => {
  const theirs = home(request, response);
  const folder = request.query.path ? Path.parse(request.query.path) : ".";
  const entries = await theirs.list(folder, { limit: MOST_LISTING_BYTES }).catch((error) => {
    if (error.code === "ENOENT" && String(folder) === ATTACHMENTS) return []; // none yet
    throw error;
  });
  response.json(
    entries.map(({ path, type, size, modified }) => ({ ...linkTo(path), type, size, modified })),
  );
});

files.get("/file", async (request, response) => {
  const theirs = home(request, response);
  const path = Path.parse(request.query.path);
  const { size } = await theirs.stat(path, { follow: true });
  const stream = await theirs.read(path);
  // Whatever it holds, a browser must save it and never show it as a page of this site.
  response.attachment().type("application/octet-stream");
  response.set("x-size", String(size)); // for the progress only, since the file may be changing
  await pipeline(stream, response);
});

files.delete("/file", async (request, response) => {
  await home(request, response).remove(Path.parse(request.query.path), { recursive: true });
  response.json({});
});

// With no folder, it is an attachment.
files.post("/uploads", async (request, response) => {
  const theirs = home(request, response);
  const wanted = Name.parse(request.query.name);
  const folder = Path.optional().parse(request.query.folder) ?? Buffer.from(ATTACHMENTS);
  const fits = Number(request.get("content-length")) <= MOST_UPLOAD_MB * 1e6;
  if (!fits) throw new Refusal(413, `Choose a file of at most ${MOST_UPLOAD_MB} MB.`);
  if (String(folder) === ATTACHMENTS) await theirs.mkdir(folder, { recursive: true });
  const name = freeName(wanted, await theirs.list(folder));
  const path = Buffer.concat([folder, Buffer.from(`/${name}`)]);
  await theirs.write(path, request.iterator({ destroyOnReturn: false }), { overwrite: false });
  response.json(linkTo(path));
});
