// Builds the page. Strings only ever become text nodes, so nothing in a document is read as markup.
"use strict";

const $ = (id) => document.getElementById(id);
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const orEmpty = (text) => text || el("i", {}, "empty");

function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

const button = (onclick, ...label) => el("button", { onclick, tabIndex: -1 }, ...label);

/** Rows are counted from 1 for people. */
const spoken = (path) => path.replace(/\[(\d+)\]\.?/g, (_, row) => ` › row ${+row + 1} › `).replace(/ › $/, "");

/** Shows the text, and gives each entry the marks that cover its span. */
function drawText(text, entries, select) {
  // Spans count code points, where a JavaScript string counts UTF-16 units.
  const points = /[\ud800-\udfff]/.test(text) ? Array.from(text) : null;
  const slice = (from, to) => (points ? points.slice(from, to).join("") : text.slice(from, to));
  const placed = entries.filter((entry) => entry.span).sort((a, b) => b.span[0] - a.span[0]);
  const cuts = [...new Set([0, ...placed.flatMap((entry) => entry.span)])].sort((a, b) => a - b);
  let covering = [];
  const pieces = cuts.map((from, i) => {
    while (placed.at(-1)?.span[0] === from) covering.push(placed.pop());
    covering = covering.filter((entry) => entry.span[1] > from);
    const piece = slice(from, cuts[i + 1]);
    const owner = covering.at(-1);
    if (!owner) return piece;
    const mark = el("mark", { onclick: () => select(owner) }, piece);
    for (const entry of covering) entry.marks.push(mark);
    return mark;
  });
  $("text").replaceChildren(el("span", {}, pieces));
  $("text").scrollTop = 0;
}

/** Shows the fields, a table per list, and gives the entries in reading order: a list after its rows. */
function drawFields(entries, select) {
  const order = [];
  const tables = [];
  const byList = Map.groupBy(entries, (entry) => entry.list);
  const cell = (entry, more) => {
    order.push(entry);
    return (entry.cell = el("td", { className: entry.kind, onclick: () => select(entry), ...more }));
  };
  const drawList = (list) => {
    const rows = Map.groupBy(byList.get(list.path) ?? [], (entry) => entry.row);
    const name = (entry) => entry.path.slice(entry.row.length).replace(/^\./, "");
    const values = [...rows.values()].flat().filter((entry) => entry.kind !== "list");
    const kinds = new Map(values.map((entry) => [name(entry), entry.kind]));
    list.columns = [...new Set([...list.form.map(([column]) => column), ...kinds.keys()])];
    const inner = [];
    const lines = [...rows.values()].map((cells, i) => {
      inner.push(...cells.filter((entry) => entry.kind === "list"));
      const named = new Map(cells.filter((entry) => entry.kind !== "list").map((entry) => [name(entry), entry]));
      const drawn = list.columns.map((column) => (named.has(column) ? cell(named.get(column)) : el("td")));
      return el("tr", {}, el("th", {}, cells[0].key ?? `${i + 1}`), drawn);
    });
    list.rowCount = lines.length;
    list.addedBody = el("tbody", { className: "added" });
    const headings = list.columns.map((column) => el("th", { className: kinds.get(column) ?? "" }, column));
    const head = el("thead", {}, el("tr", {}, el("th", {}, spoken(list.path)), headings));
    const foot = el("tfoot", {}, el("tr", {}, el("th"), cell(list, { colSpan: list.columns.length })));
    list.addedBody.kinds = list.columns.map((column) => kinds.get(column) ?? "");
    tables.push(el("table", { className: "rows" }, head, el("tbody", {}, lines), list.addedBody, foot));
    inner.forEach(drawList);
  };
  let plain = null;
  for (const entry of byList.get(undefined) ?? []) {
    if (entry.kind === "list") {
      drawList(entry);
      plain = null;
      continue;
    }
    if (!plain) tables.push(el("table", {}, (plain = el("tbody"))));
    plain.append(el("tr", {}, el("th", {}, entry.path), cell(entry)));
  }
  $("fields").replaceChildren(el("div", {}, tables));
  $("fields").scrollTop = 0;
  return order;
}

/** A dict is shown as a list with a row for each key. */
function partOf(list) {
  return list.isDict ? "key" : "row";
}

function valueOf(entry) {
  const { answer, value } = entry;
  if (entry.kind === "list") {
    const part = partOf(entry);
    if (!answer) return [entry.asked ? `Is any ${part} missing?` : count(entry.rowCount, part)];
    return [answer.correct ? `No ${part} is missing` : `${count(answer.added.length, part)} added`];
  }
  if (!answer || answer.correct) return [orEmpty(value)];
  return [el("del", {}, value), " ", !entry.removed && el("ins", {}, orEmpty(answer.truth))];
}

function drawAnswer(entry, dropAdded) {
  const open = entry.asked && !entry.answer;
  entry.cell.replaceChildren(el("span", {}, valueOf(entry)));
  entry.cell.classList.toggle("right", entry.answer?.correct === true);
  // A list's span covers its rows, whose own answers colour them.
  const marks = entry.kind === "list" ? [] : entry.marks;
  for (const element of [entry.cell, ...marks]) element.classList.toggle("open", open);
  entry.addedBody?.replaceChildren(
    ...(entry.answer?.added ?? []).map((cells, index) => {
      const drop = Object.assign(button(() => dropAdded(entry, index), "new ✕"), { title: "Take this row out" });
      const drawn = cells.map((text, i) => el("td", { className: entry.addedBody.kinds[i] }, text));
      return el("tr", {}, el("th", {}, drop), drawn);
    }),
  );
}

const percent = (share) => `${Math.min(99.9, Math.max(0.1, 100 * share)).toFixed(1)}%`;

/** The evidence again beside the value, which spares a look across the screen. */
const drawLine = (before, found, after) => [before.trimStart(), el("b", {}, found), after];

function drawQuestion(entry, pick) {
  const notes = [...entry.reasons];
  if (entry.removed) notes.unshift("This row is removed. Alt+R puts it back.");
  if (entry.rowCount && !entry.answer) notes.push("Its rows are shaded in the document, so a missing one stands out.");
  if (!entry.asked) notes.push("This needs no review. Correct it if you see a mistake.");
  const choices = entry.alternatives.slice(0, 9).map(([value, votes], index) => {
    const key = el("kbd", {}, index < 4 ? `F${index + 1}` : `Alt+${index + 1}`);
    return button(() => pick(index), key, " ", orEmpty(value), el("small", {}, ` ×${votes}`));
  });
  const score = entry.answer && ` · scored ${percent(entry.answer.confidence)}`;
  const isList = entry.kind === "list";
  drawPanel(
    el("h2", {}, spoken(entry.path), isList && ` · ${count(entry.rowCount, partOf(entry))}`, score),
    el("p", { className: isList ? "ask" : "value", dir: "auto" }, valueOf(entry)),
    entry.line ? el("p", { className: "line", dir: "auto" }, drawLine(...entry.line)) : "",
    el("div", { className: "choices" }, choices),
    el("ul", {}, notes.map((note) => el("li", {}, note))),
  );
  $("typed").placeholder = entry.form.length
    ? `Enter: ${isList ? "none is missing" : "there is none"}. Type to ${isList ? `add a ${partOf(entry)}` : "fill it in"}.`
    : `Enter confirms. Type to correct (${entry.hint}).`;
}

function drawPanel(...parts) {
  $("question").replaceChildren(...parts);
}

function drawNotice(heading, advice) {
  drawPanel(el("p", { className: "ask" }, heading), el("p", {}, advice));
  $("typed").placeholder = "";
}

function drawForm(entry) {
  const heading = entry.kind === "list" ? `New ${partOf(entry)} of ${spoken(entry.path)}` : spoken(entry.path);
  drawNotice(heading, "Tab moves on, Enter saves, Esc cancels.");
  const input = ([name, hint]) => el("input", { name, placeholder: hint, title: hint, autocomplete: "off" });
  $("form").replaceChildren(...entry.form.map((part) => el("label", {}, part[0] || "value", input(part))));
}
