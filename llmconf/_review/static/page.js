// Keys and clicks in, calls to the server out. Typing always corrects, so no command is a printable key.
"use strict";

const token = new URLSearchParams(location.search).get("token");
// Handed over only across a reload, so that a duplicated tab is another reviewer.
const reviewer = sessionStorage.getItem("reviewer") ?? crypto.randomUUID();
sessionStorage.removeItem("reviewer");

let doc = null;
let order = [];
/** The entry in the panel. Null when the document is done, or there is none. */
let current = null;
/** The list or object whose form is open. */
let filling = null;
let lit = [];

async function call(body) {
  let response;
  try {
    response = await fetch("api", {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-Token": token },
      body: JSON.stringify({ reviewer, id: doc?.id, ...body }),
      keepalive: body.do === "leave",
    });
  } catch {
    throw new Error("the server does not answer. Is `llmconf review` still running?");
  }
  const reply = await response.json();
  if (response.status === 409) show({ document: null, lost: true });
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

function say(message, isError = false) {
  $("status").textContent = message;
  $("status").classList.toggle("error", isError);
}

let waiting = Promise.resolve();
let turn = 0;

/** Runs commands in order. Keys pressed ahead are dropped after an error or a change of document. */
function enqueue(command) {
  const pressedIn = turn;
  waiting = waiting
    .then(() => pressedIn === turn && command())
    .catch((error) => {
      turn += 1;
      say(`Not saved: ${error.message}`, true);
    });
}

const isOpen = (entry) => entry.asked && !entry.answer;
const choose = (entry) => enqueue(() => select(entry));

function show(reply) {
  if ("document" in reply) open(reply.document);
  if (reply.answers) {
    const removed = new Set(reply.removed);
    const answers = new Map(Object.entries(reply.answers));
    for (const entry of order) {
      Object.assign(entry, { answer: answers.get(entry.path), removed: removed.has(entry.row) });
      const state = JSON.stringify([entry.answer, entry.removed]);
      if (state !== entry.drawn) drawAnswer(entry, dropAdded);
      entry.drawn = state;
    }
  }
  const [asked, left] = [order.filter((entry) => entry.asked).length, order.filter(isOpen).length];
  Object.assign($("bar"), { max: asked || 1, value: asked - left, hidden: !doc });
  $("here").textContent = doc ? `${left} of ${asked} left here` : "";
  if (reply.left) {
    $("left").textContent = `Queue: ${count(reply.left.fields, "field")} in ${count(reply.left.documents, "document")}`;
  }
  if ("document" in reply) select(order.find(isOpen) ?? null);
  if (reply.document === null) drawNotice(...whyNothing(reply));
}

function whyNothing({ lost, skipped, left }) {
  if (lost) return ["This document is no longer yours", "Enter opens the next one."];
  if (!left.documents) return ["Nothing is left to review", "Enter looks again."];
  if (skipped) return [`You skipped ${count(skipped, "document")}`, "Enter goes back to the first."];
  return ["Other reviewers have all that is left", "Enter looks again."];
}

function open(next) {
  turn += 1;
  doc = next;
  const entries = (doc?.entries ?? []).map((entry) => ({ ...entry, marks: [] }));
  $("title").textContent = doc ? `${doc.docClass} · ${doc.documentId}` : "Review";
  drawText(doc ? (doc.text ?? "No text was stored for this document. Check the original.") : "", entries, choose);
  order = drawFields(entries, choose);
  $("typed").value = "";
}

function select(entry) {
  for (const element of lit) element.classList.remove("now", "near");
  [current, filling] = [entry, null];
  [$("form").hidden, $("editor").hidden] = [true, false];
  $("typed").focus();
  if (!entry) return drawNotice("This document is done", "Enter opens the next one.");
  drawQuestion(entry, (index) => enqueue(() => pick(index)));
  const beside = (other) => (entry.kind === "list" ? other.list === entry.path : entry.row && other.row === entry.row);
  const [now, near] = [[entry.cell, ...entry.marks], order.filter(beside).flatMap((other) => other.marks)];
  for (const element of near) element.classList.add("near");
  for (const element of now) element.classList.add("now");
  lit = [...now, ...near];
  entry.cell.scrollIntoView({ block: "nearest" });
  // A value that is not in the text is looked for beside the rest of its row.
  (entry.marks[0] ?? near[0])?.scrollIntoView({ block: "nearest" });
}

/** The next entry that passes the test, going round the document. */
function following(step, test) {
  const start = current ? order.indexOf(current) : step > 0 ? -1 : 0;
  for (let n = 1; n <= order.length; n++) {
    const entry = order.at((start + step * n) % order.length);
    if (test(entry)) return entry;
  }
  return null;
}

async function act(verb, more = {}, stayAt = null) {
  const entry = stayAt ?? current;
  show(await call({ do: "act", action: { verb, path: entry.path, ...more } }));
  const score = entry.answer && !more.path ? ` It had scored ${percent(entry.answer.confidence)}.` : "";
  const done = { remove: "Removed", restore: "Put back", fill: more.path && "Added a row to" }[verb] ?? "Saved";
  say(`${done} ${spoken(more.path ?? entry.path)}.${score}`);
  select(stayAt ?? following(1, isOpen));
}

async function load(what) {
  say("");
  show(await call({ do: what }));
}

async function submit(text) {
  if (!current) return load("next");
  if (!text.trim()) return current.answer ? select(following(1, isOpen)) : act("confirm");
  try {
    await act("type", { text });
  } catch (error) {
    $("typed").value = text;
    throw error;
  }
}

const pick = (index) => current?.alternatives[index] && act("pick", { index });
const dropAdded = (list, index) => enqueue(() => act("drop_added", { index }, list));

function openForm(entry, text = "") {
  if (!entry) return say("This document has no list to add a row to.", true);
  // Nothing scrolls: the reviewer is looking at the line to be typed in.
  drawForm((filling = entry));
  [$("form").hidden, $("editor").hidden, $("typed").value] = [false, true, ""];
  Object.assign($("form").querySelector("input"), { value: text }).focus();
}

async function saveForm() {
  if (!filling) return;
  const top = $("text").scrollTop;
  const cells = Object.fromEntries([...$("form").querySelectorAll("input")].map((i) => [i.name, i.value]));
  if (filling.kind !== "list") return act("fill", { cells });
  // The reviewer's place is kept, since one missing row is often not the only one.
  await act("fill", { cells, path: filling.path }, current ?? filling);
  $("text").scrollTop = top;
}

function addRow() {
  const lists = order.filter((entry) => entry.kind === "list");
  openForm(lists.find((list) => list === current) ?? lists.find((list) => list.path === current?.list) ?? lists[0]);
}

function removeRow() {
  const added = current?.answer?.added ?? [];
  if (added.length) return act("drop_added", { index: added.length - 1 }, current);
  if (!current?.row) return say("Choose a cell of the row first.", true);
  return current.removed ? act("restore", { path: current.row }, current) : act("remove", { path: current.row });
}

async function undo() {
  const reply = await call({ do: "undo" });
  show(reply);
  const touched = order.filter((entry) => entry.path === reply.focus || entry.row === reply.focus);
  select(touched.find(isOpen) ?? touched[0] ?? null);
  say(`Undid ${spoken(reply.focus)}.`);
}

function edit() {
  if (current && !current.form.length) $("typed").value = current.answer?.truth ?? current.value;
}

const move = (step, test) => () => doc && select(following(step, test) ?? current);
const isAsked = (entry) => entry.asked;

/** Keys, the label in the footer, and the command. They work while nothing is typed. */
const COMMANDS = [
  ["Enter", "confirm", () => submit("")],
  ["Shift+Enter", "confirm row", () => current?.row && act("confirm_row", { path: current.row })],
  ["→", "edit", edit],
  ["Alt+X", "no value", () => current && current.kind !== "list" && act("empty")],
  ["Alt+A", "add row", addRow],
  ["Alt+R", "remove row", removeRow],
  ["Ctrl+Z", "undo", undo],
  ["↓", "next", move(1, isAsked)],
  ["↑", "back", move(-1, isAsked)],
  ["Shift+↓", "any field", move(1, Boolean)],
  ["Shift+↑", "", move(-1, Boolean)],
  ["Alt+S", "skip document", () => doc && load("skip")],
];

function keyName(event) {
  // With Alt, a Mac gives another character, so the letter comes from the key's place.
  const placed = event.altKey && !/^[a-z]$/i.test(event.key) && /^(?:Key|Digit)(.)$/.exec(event.code)?.[1];
  const key = placed || ({ ArrowUp: "↑", ArrowDown: "↓", ArrowRight: "→" }[event.key] ?? event.key);
  const held = [(event.ctrlKey || event.metaKey) && "Ctrl", event.altKey && "Alt", event.shiftKey && "Shift"];
  return [...held.filter(Boolean), key.length === 1 ? key.toUpperCase() : key].join("+");
}

function commandFor(name) {
  const text = $("typed").value;
  if (filling) return { Enter: saveForm, Escape: () => select(current) }[name];
  if (name === "Escape" || (name === "Enter" && text)) {
    $("typed").value = "";
    return name === "Enter" ? () => submit(text) : () => say("");
  }
  if (name.startsWith("Page")) return () => $("text").scrollBy(0, $("text").clientHeight * (name === "PageUp" ? -0.8 : 0.8));
  if (text) return null;
  const number = /^(?:F([1-4])|Alt\+([1-9]))$/.exec(name);
  return number ? () => pick((number[1] ?? number[2]) - 1) : COMMANDS.find(([keys]) => keys === name)?.[2];
}

addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  const name = keyName(event);
  const command = commandFor(name);
  if (command) {
    event.preventDefault();
    // A key that is held down must not confirm what nobody has read.
    if (!event.repeat || /[↑↓]|Page/.test(name)) enqueue(command);
  } else if (!filling && /^(Shift\+)?.$|^Ctrl\+V$/u.test(name)) {
    $("typed").focus();
  }
});
$("typed").addEventListener("input", () => current?.form.length && openForm(current, $("typed").value));
// Text that was typed for one field must not be saved to another that is clicked.
$("fields").addEventListener("click", () => ($("typed").value = ""));
$("text").addEventListener("click", (event) => event.target.matches("mark") && ($("typed").value = ""));
addEventListener("pagehide", () => {
  sessionStorage.setItem("reviewer", reviewer);
  call({ do: "leave" });
});

function clicked(keys) {
  const command = commandFor(keys);
  if (command) enqueue(command);
  if (!filling) $("typed").focus();
}

for (const [keys, label] of COMMANDS.filter(([, label]) => label)) {
  $("keys").append(button(() => clicked(keys), el("kbd", {}, keys), ` ${label}`));
}
setInterval(() => enqueue(async () => doc && show(await call({ do: "hold" }))), 30_000);
enqueue(() => load("resume"));
