// The one place where text from a model becomes HTML. Three things keep it harmless: its own HTML
// is shown as text, DOMPurify lets through only a few tags, and the server's policy bars scripts.
// @ts-expect-error: the browser's build comes without types
import highlighter from "@highlightjs/cdn-assets/es/highlight.min.js";
import purifier from "dompurify";
import { Marked } from "marked";
import { onClick } from "./state.js";

const MOST_HIGHLIGHTED = 30_000;
const BLOCKS = "p hr h1 h2 h3 h4 h5 h6 blockquote ul ol li pre table thead tbody tr th td";
const ALLOWED = {
  ALLOWED_TAGS: `${BLOCKS} br code em strong del a`.split(" "),
  ALLOWED_ATTR: ["href", "start", "align", "class"],
  ADD_URI_SAFE_ATTR: ["start", "align"],
  ALLOWED_URI_REGEXP: /^(https?|mailto):/i,
};

const marked = new Marked({
  breaks: true,
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: { checkbox: ({ checked }) => (checked ? "☑ " : "☐ ") },
  // To load an image would tell its host whatever the model had put in the address.
  walkTokens(token) {
    if (token.type === "image") token.type = "link";
  },
});

/** @param {HTMLElement} code */
function decorate(code) {
  const language = code.className.replace("language-", "");
  const text = code.textContent;
  if (highlighter.getLanguage(language) && text.length < MOST_HIGHLIGHTED) {
    code.innerHTML = highlighter.highlight(text, { language }).value;
  }
  const button = Object.assign(document.createElement("button"), { textContent: "Copy" });
  button.onclick = onClick(async () => {
    await navigator.clipboard.writeText(button.nextSibling?.textContent?.replace(/\n$/, "") ?? "");
    button.textContent = "Copied";
  });
  button.onblur = () => (button.textContent = "Copy");
  code.before(button);
}

/** @param {string} text */
function markdown(text) {
  const view = document.createElement("div");
  view.innerHTML = purifier.sanitize(marked.parse(text, { async: false }), ALLOWED);
  for (const link of view.querySelectorAll("a"))
    Object.assign(link, { target: "_blank", rel: "noreferrer" });
  for (const table of view.querySelectorAll("table")) table.tabIndex = 0; // it may scroll
  for (const code of view.querySelectorAll("code")) {
    if (code.matches("pre > *")) decorate(code);
  }
  return view;
}

/**
 * Changes only what differs, so that a click or a selection lasts while an answer grows.
 * @type {(shown: Node, wanted: Node) => void}
 */
function update(shown, wanted) {
  const children = [...wanted.childNodes];
  while (shown.childNodes.length > children.length) shown.lastChild?.remove();
  for (const [index, child] of children.entries()) {
    const old = shown.childNodes[index];
    if (!old) shown.appendChild(child);
    else if (old instanceof Text && child instanceof Text && child.data.startsWith(old.data))
      old.appendData(child.data.slice(old.length));
    else if (!old.cloneNode().isEqualNode(child.cloneNode())) old.replaceWith(child);
    else if (old.nodeName !== "BUTTON" && !old.isEqualNode(child)) update(old, child);
  }
}

customElements.define(
  "mark-down",
  class extends HTMLElement {
    /** @param {string} text */
    set text(text) {
      update(this, markdown(text));
    }
  },
);
