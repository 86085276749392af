// Uploads and downloads. They show their progress, can be cancelled, and outlast their page.
import { html } from "lit-html";
import { repeat } from "lit-html/directives/repeat.js";
import { request, secret, UNREACHABLE } from "./api.js";
import { attempt, complain, draw, focusMain, state } from "./state.js";
import { bytes, iconButton } from "./widgets.js";

/** @import { FileLink } from "../conversations.js" */
/** @typedef {{name: string, size: number, done: number, stopper: AbortController}} Progress */
/** @typedef {Progress & {kind: "attachment" | "upload" | "download"}} Transfer */
/** @typedef {{folder?: string, arrived: (link: FileLink) => unknown}} Target  With no folder, it is attached. */

/** @type {Set<Transfer>} */
const transfers = new Set();

/** @param {Transfer["kind"]} wanted */
export const underWay = (wanted) => [...transfers].some(({ kind }) => kind === wanted);

/** @type {(kind: Transfer["kind"], name: string, size: number) => Transfer} */
function begin(kind, name, size) {
  const transfer = { kind, name, size, done: 0, stopper: new AbortController() };
  transfer.stopper.signal.onabort = () => transfers.delete(transfer);
  transfers.add(transfer);
  draw();
  return transfer;
}

/**
 * `fetch` does not tell how far an upload has got.
 * @type {(file: File, query: URLSearchParams, transfer: Transfer) => Promise<FileLink>}
 */
const post = (file, query, transfer) =>
  new Promise((resolve, reject) => {
    const { signal } = transfer.stopper;
    signal.throwIfAborted();
    const call = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    signal.addEventListener("abort", () => call.abort());
    call.upload.onprogress = ({ loaded }) => {
      transfer.done = loaded;
      draw();
    };
    call.onloadend = () => {
      const fromProxy = call.status === 413 ? "It is too large for the server." : UNREACHABLE;
      if (call.status === 200) resolve(call.response);
      else reject(new Error(call.response?.error ?? fromProxy));
    };
    call.open("POST", `api/uploads?${query}`);
    call.setRequestHeader("x-secret", secret());
    call.send(file);
  });

/**
 * Each file is judged before any is sent, and one that fails does not hold up the others.
 * @type {(files: File[], target: Target, folders?: File[]) => Promise<void>}
 */
async function upload(files, { folder, arrived }, folders = []) {
  const most = state.me?.mostUploadBytes ?? 0;
  /** @type {string[]} */
  const refusals = [];
  /** @type {(file: File, why: string) => void} */
  function refuse({ name }, why) {
    refusals.push(`${name} was not uploaded. ${why}`);
    complain(refusals.join("\n"));
  }
  const queue = new Map();
  for (const file of files) {
    if (folders.includes(file)) refuse(file, "It is a folder: zip it, or choose its files.");
    else if (file.size > most) refuse(file, `It is larger than ${bytes(most)}.`);
    else queue.set(file, begin(folder ? "upload" : "attachment", file.name, file.size));
  }
  for (const [file, transfer] of queue) {
    const query = new URLSearchParams({ name: file.name, ...(folder && { folder }) });
    await post(file, query, transfer).then(arrived, (error) => {
      if (!transfer.stopper.signal.aborted) refuse(file, error.message);
    });
    transfers.delete(transfer);
    draw();
  }
}

/** @param {Target} target */
export function chooseFiles(target) {
  const input = Object.assign(document.createElement("input"), { type: "file", multiple: true });
  input.onchange = () => {
    if (!target.folder) focusMain();
    attempt(() => upload([...(input.files ?? [])], target));
  };
  input.click();
}

/** @type {(data: DataTransfer, target: Target) => void} What was dropped or pasted. */
export function takeFiles(data, target) {
  const items = [...data.items].filter(({ kind }) => kind === "file");
  const files = [...data.files];
  const folders = files.filter((_, index) => items[index]?.webkitGetAsEntry()?.isDirectory);
  attempt(() => upload(files, target, folders));
}

/**
 * A plain link would not carry the session's secret.
 * @param {FileLink} file
 */
export async function download({ name, path }) {
  const transfer = begin("download", name, 0);
  const { signal } = transfer.stopper;
  const counter = new TransformStream({
    transform(chunk, output) {
      transfer.done += chunk.length;
      output.enqueue(chunk);
      draw();
    },
  });
  try {
    const response = await request("GET", `file?path=${path}`, { signal });
    transfer.size = Number(response.headers.get("x-size"));
    const content = await new Response(response.body?.pipeThrough(counter)).blob().catch(() => {
      throw new Error("It was cut off. Try again.");
    });
    const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    if (!signal.aborted) complain(`${name} was not downloaded. ${Object(error).message}`);
  }
  transfers.delete(transfer);
}

/** @param {Transfer} transfer */
const row = ({ name, size, done, stopper }) =>
  html`<li>
    <span class="title">${name}</span>
    <progress aria-label=${name} max=${size || 1} value=${done}></progress>
    <small>${bytes(done)} of ${bytes(size)}</small>
    ${iconButton("close", `Cancel ${name}`, () => stopper.abort())}
  </li>`;

export const transferList = () =>
  transfers.size > 0
    ? html`<ul id="transfers">
        ${repeat(transfers, (each) => each, row)}
      </ul>`
    : "";

addEventListener("beforeunload", (event) => {
  if (underWay("attachment") || underWay("upload")) event.preventDefault();
});
