// Draws the tables of all fields. They are built once for a document, and then only changed cells are drawn.

import { dropAdded, openRowForm, removeOrRestoreRow } from "./answering.js";
import { KEY_INPUT, addedId, inputLabel, partOf } from "./document.js";
import { $, el, isStale, reveal } from "./dom.js";
import { focusEditor } from "./draw_editor.js";
import { answerOf, canAnswer, entryWith, isOpen, isSaving, select, state, update } from "./state.js";
import { drawValue, valueVersion } from "./values.js";

/** A table with no more entries than this leaves some of its room to the question. */
const FEW_FIELDS = 6;

/** By entry id. */
const cells = new Map();
/** By the path of a row. */
const removeButtons = new Map();
/** By table. */
const addedBodies = new Map();

export function drawFields() {
  const { doc, editing } = state;
  const pane = $("fields");
  if (isStale(pane, doc)) {
    for (const drawn of [cells, removeButtons, addedBodies]) drawn.clear();
    pane.replaceChildren(
      ...(doc?.tables ?? []).map((table) => (table.list ? listTable(table) : plainTable(table))),
    );
    pane.scrollTop = 0;
    $("side").classList.toggle("few-fields", state.order.length <= FEW_FIELDS);
  }
  for (const [table, body] of addedBodies) drawAddedRows(table, body);
  for (const [row, button] of removeButtons) drawRemoveButton(row, button);
  for (const entry of state.order) drawCell(entry, cells.get(entry.id));
  const now = cells.get(editing.id);
  if (isStale($("side"), editing) && now) reveal(pane, now.getBoundingClientRect());
}

function cellFor(id, kind, tag = "td") {
  const cell = el(tag, { className: `cell ${kind}`, dir: "auto" });
  cell.onclick = () => {
    // A drag over a cell is for copying it.
    if (state.moving || (cell.contains(getSelection().anchorNode) && !getSelection().isCollapsed)) return;
    if (state.editing.id !== id) select(entryWith(id));
    update();
    focusEditor();
  };
  cells.set(id, cell);
  return cell;
}

/** The keys do the same at the current row, so Tab does not have to stop at each of these. */
const rowButton = (properties, run, text) =>
  el("button", { ...properties, tabIndex: -1, onclick: () => canAnswer() && (run(), update()) }, text);

function plainTable({ entries }) {
  const line = (entry) => el("tr", {}, el("th", { scope: "row" }, entry.path), cellFor(entry.id, ""));
  return el("table", {}, el("tbody", {}, entries.map(line)));
}

function listTable(table) {
  const { list, columns, rows } = table;
  const headings = columns.map(({ name, kind }) =>
    el("th", { className: kind, scope: "col" }, inputLabel(name)),
  );
  const lines = rows.map((row) => {
    const drawn = columns.map(({ name, kind }) =>
      row.cells.has(name) ? cellFor(row.cells.get(name).id, kind) : el("td"),
    );
    const remove = rowButton({}, () => removeOrRestoreRow(row.path));
    removeButtons.set(row, remove);
    remove.dataset.name = `${partOf(list)} ${row.label} of ${list.label}`;
    return el(
      "tr",
      {},
      el("th", { scope: "row" }, row.label),
      drawn,
      el("td", { className: "tools" }, remove),
    );
  });
  addedBodies.set(table, el("tbody", { className: "added" }));
  const addLabel = `Add a ${partOf(list)} to ${list.label}`;
  const add = rowButton({ ariaLabel: addLabel, title: addLabel }, () => openRowForm(list), "+");
  const question = Object.assign(cellFor(list.id, ""), { colSpan: columns.length });
  return el(
    "table",
    { ariaLabel: list.label },
    el("thead", {}, el("tr", {}, el("th", { scope: "col" }, list.label), headings, el("th"))),
    el("tbody", {}, lines),
    addedBodies.get(table),
    el("tfoot", {}, el("tr", {}, el("th"), question, el("td", { className: "tools" }, add))),
  );
}

function drawAddedRows({ list, columns }, body) {
  const rows = answerOf(list)?.added ?? [];
  if (!isStale(body, JSON.stringify(rows))) return;
  const line = (row, index) => {
    const typed = list.field.members[row.member].inputs.map(([name]) => name);
    const cell = ({ name, kind }) =>
      typed.includes(name) ? cellFor(addedId(list, index, name), kind) : el("td", {}, row.cells[name]);
    const label = `Remove new ${partOf(list)} ${index + 1} of ${list.label}`;
    const drop = rowButton({ ariaLabel: label, title: label }, () => dropAdded(list, index), "✕");
    const head = list.field.isDict ? cellFor(addedId(list, index, KEY_INPUT), "", "th") : el("th", {}, "new");
    return el("tr", {}, head, columns.map(cell), el("td", { className: "tools" }, drop));
  };
  body.replaceChildren(...rows.map(line));
}

function drawRemoveButton(row, button) {
  const isRemoved = state.progress.removed.has(row.path);
  if (!isStale(button, isRemoved)) return;
  const label = `${isRemoved ? "Put back" : "Remove"} ${button.dataset.name}`;
  Object.assign(button, { textContent: isRemoved ? "↩" : "✕", ariaLabel: label, title: label });
}

function drawCell(entry, cell) {
  const answer = answerOf(entry);
  const isNow = entry.id === state.editing.id;
  const classes = {
    now: isNow,
    open: isOpen(entry),
    saving: isSaving(entry),
    refused: state.refused.has(entry.id),
    right: Boolean(answer) && answer.correction === undefined && !answer.added,
  };
  if (!isStale(cell, valueVersion(entry), ...Object.values(classes))) return;
  for (const [name, isOn] of Object.entries(classes)) cell.classList.toggle(name, isOn);
  cell.parentElement.classList.toggle("here", Boolean(cell.parentElement.querySelector(".now")));
  cell.ariaCurrent = isNow ? "true" : null;
  cell.replaceChildren(el("span", {}, drawValue(entry)));
}
