import { html, render } from "lit-html";
import { draw, state } from "./state.js";

/** @type {(label: string, name: string, value?: string, type?: string) => unknown} */
export const field = (label, name, value = "", type = "text") =>
  html`<label class="field"
    >${label}<input name=${name} type=${type} value=${value} autocomplete="off"
  /></label>`;

/** @type {(label: string, name: string, checked?: boolean) => unknown} */
export const checkbox = (label, name, checked) =>
  html`<label><input type="checkbox" name=${name} ?checked=${checked} /> ${label}</label>`;

/**
 * Asks, and then does the work with the form's fields. If that fails, the dialog stays and says why.
 * It closes when the member goes elsewhere, so its work is never done from another page.
 * @param {string} title
 * @param {unknown} content
 * @param {string} action
 * @param {(form: Record<string, any>) => Promise<unknown>} work
 * @returns {Promise<any>} What the work gave, or undefined if it was not asked for.
 */
export async function ask(title, content, action, work) {
  const dialog = Object.assign(document.createElement("dialog"), { ariaLabel: title });
  const close = () => dialog.close();
  /** @type {Promise<unknown> | undefined} */
  let working;
  const show = (problem = "") => render(view(problem), dialog);

  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  function submit(event) {
    event.preventDefault();
    if (working) return;
    working = work(Object.fromEntries(new FormData(event.target)));
    show();
    working.then(close, (error) => {
      working = undefined;
      show(error.message);
    });
  }

  /** @param {string} problem */
  const view = (problem) =>
    html`<form @submit=${submit}>
      <h2>${title}</h2>
      ${content} ${problem && html`<p class="error" role="alert">${problem}</p>`}
      <div class="buttons">
        <button type="button" @click=${close}>Close</button>
        <button class="primary">${working ? "Working…" : action}</button>
      </div>
    </form>`;

  show();
  document.body.append(dialog);
  dialog.showModal();
  dialog.querySelector("input")?.select();
  state.visit.signal.addEventListener("abort", close);
  state.busy -= 1; // the page waits for the member now
  draw();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  state.busy += 1;
  dialog.remove();
  return working;
}
