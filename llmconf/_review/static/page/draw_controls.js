// Draws the header, the buttons, the messages and the help.

import { COMMANDS } from "./commands.js";
import { $, count, el, isStale, setText } from "./dom.js";
import { entryWith, isWaiting, select, state, update } from "./state.js";

const buttons = [...document.querySelectorAll("button[data-command]")];
const shortKey = (key) => key.replace("Escape", "Esc").replace("Page", "Page ");
const ariaKey = (key) =>
  key.replace("Ctrl", "Control").replace("→", "ArrowRight").replace("↑", "ArrowUp").replace("↓", "ArrowDown");

/** Gives each button its key, and fills the help. */
export function setUpControls() {
  for (const button of buttons) {
    const { keys, help } = COMMANDS[button.dataset.command];
    button.replaceChildren(el("span", {}, button.textContent));
    if (!keys.length) continue;
    Object.assign(button, {
      title: `${help} (${shortKey(keys[0])})`,
      ariaKeyShortcuts: keys.map(ariaKey).join(" "),
    });
    button.append(el("kbd", { ariaHidden: "true" }, shortKey(keys[0]).replace("Shift+", "⇧")));
  }
  const line = ({ keys, help }) =>
    el("tr", {}, el("th", {}, keys.map(shortKey).join(" or ")), el("td", {}, help));
  $("help-keys").append(
    ...Object.values(COMMANDS)
      .filter((command) => command.help)
      .map(line),
  );
}

export function drawControls() {
  drawHeader();
  drawNotices();
  for (const button of buttons) {
    const { can, label } = COMMANDS[button.dataset.command];
    button.disabled = !can();
    if (label) setText(button.firstChild, label());
  }
  setText($("status"), state.message.text);
  $("status").classList.toggle("error", state.message.isError);
  document.body.ariaBusy = String(state.moving > 0 || state.saving.length > 0);
}

function drawHeader() {
  const { doc, order, left } = state;
  const [asked, waiting] = [order.filter((entry) => entry.asked).length, order.filter(isWaiting).length];
  setText($("title"), doc?.title ?? "Review");
  document.title = doc ? `${doc.title} · Review` : "Review";
  setText($("here"), doc ? `${waiting} of ${asked} left` : "");
  Object.assign($("bar"), { max: asked || 1, value: asked ? asked - waiting : 1, hidden: !doc });
  setText(
    $("left"),
    left ? `Queue: ${count(left.fields, "field")} in ${count(left.documents, "document")}` : "",
  );
}

function noticeText() {
  const { outage, holder, saving } = state;
  if (outage) {
    const unsaved = saving.length ? ` Not saved yet: ${count(saving.length, "answer")}.` : "";
    const sentence = outage[0].toUpperCase() + outage.slice(1).replace(/\.?$/, ".");
    return `${sentence}${unsaved} This page keeps trying.`;
  }
  if (holder?.isYou)
    return "This document is open in another tab under your name, so it can only be read here.";
  return holder ? `${holder.name} has this document open, so you can only read it.` : "";
}

function drawNotices() {
  const text = noticeText();
  $("notice").hidden = !text;
  setText($("notice-text"), text);

  const rules = state.progress?.brokenRules ?? [];
  if (!isStale($("rules"), JSON.stringify(rules))) return;
  const goTo = (entry) =>
    el("button", { onclick: () => state.moving || (select(entry), update()) }, entry.label);
  const line = ({ message, paths }) =>
    el("p", {}, message, paths.map(entryWith).filter(Boolean).slice(0, 3).map(goTo));
  $("rules").replaceChildren(...rules.map(line));
}
