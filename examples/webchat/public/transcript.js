// Draws a conversation's entries. All that a model or a tool wrote goes in as text, never as HTML.

/** @import { Entry } from "../conversations.js" */

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(string | Node)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export class Transcript {
  /** @type {Map<string, HTMLElement>} */
  #calls = new Map();
  #account = "";
  #view;

  /** @param {HTMLElement} view  It is emptied. */
  constructor(view) {
    this.#view = view;
    view.replaceChildren();
  }

  /** @param {Entry} entry */
  add(entry) {
    const view = this.#view;
    const atEnd = view.scrollHeight - view.scrollTop - view.clientHeight < 40;
    this.#draw(entry);
    if (atEnd) view.scrollTop = view.scrollHeight;
  }

  /** @param {Entry} entry */
  #draw(entry) {
    const last = this.#view.lastElementChild;
    if (entry.type === "started") {
      this.#account = entry.account;
    } else if (entry.type === "tool") {
      const account = element("span", "account", `ran as ${this.#account}`);
      const heading = element("header", "", element("strong", "", entry.name), account);
      const call = element("section", "tool", heading, element("pre", "input", entry.input));
      this.#calls.set(entry.call, call);
      this.#view.append(call);
    } else if (entry.type === "output") {
      const output = element("pre", entry.failed ? "output failed" : "output", entry.text);
      this.#calls.get(entry.call)?.append(output);
    } else if (entry.type === "text" && last?.className === "text") {
      last.append(entry.text);
    } else if ("text" in entry) {
      this.#view.append(element("p", entry.type, entry.text));
    }
  }
}
