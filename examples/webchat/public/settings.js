// The member's name in commits, and their tokens for services.
import { html } from "lit-html";
import { change } from "./api.js";
import { ask, field } from "./dialog.js";
import { state } from "./state.js";
import { button, card, page, rows, when } from "./widgets.js";

/** @typedef {Awaited<ReturnType<typeof import("usher-client").keys.list>>[number]} Key */

function identityCard() {
  const { name = "", email } = state.me ?? {};
  const fields = [field("Name", "name", name), field("E-mail address", "email", email ?? "")];
  const edit = () =>
    ask("Your name and address", fields, "Save", (form) => change("PUT", "me/identity", form));
  const text = email ? `Your commits carry ${name} <${email}>.` : "Give these for your commits.";
  return card("identity", "Name and address", html`<p>${text}</p>`, button("Change", edit));
}

/** @param {Key} key */
function tokenRow({ name, own, team, set }) {
  const path = `me/tokens/${encodeURIComponent(name)}`;
  const content = html`<p>It is never shown again, to you or to Claude.</p>
    ${field("Token", "token", "", "password")}`;
  const paste = () =>
    ask(`Your token for ${name}`, content, "Save", (form) => change("PUT", path, form));
  const remove = () =>
    ask(`Remove your token for ${name}?`, "", "Remove", () => change("DELETE", path));
  const otherwise = team ? "The team's token is used" : "No token is used";
  return html`<span
      >${name} <small>${own && set ? html`Yours, from ${when(set)}` : otherwise}</small></span
    >
    ${own ? button("Remove", remove, `Remove your token for ${name}`) : ""}
    ${button("Paste a token", paste, `Paste a token for ${name}`)}`;
}

export const settingsNeeds = () => ({ tokens: "me/tokens" });

export function settingsPage() {
  const { tokens } = state.data;
  const list =
    tokens && rows(tokens, ({ name }) => name, tokenRow, "Your admin has named no service.");
  return page("Settings", [identityCard(), list && card("tokens", "Tokens", list)]);
}
