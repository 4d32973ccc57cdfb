// How an entry's value and its answer are written, in the tables and in the question.

import { isInside, isList, isShared, partOf, relativePath } from "./document.js";
import { count, el } from "./dom.js";
import { answerOf, removedRowOf, replacedUnionOf, state } from "./state.js";

export const orEmpty = (text) => text || el("i", {}, "empty");

const changed = (before, after) => [
  before && el("del", {}, before),
  before && " ",
  el("ins", {}, orEmpty(after)),
];
const summary = (cells) =>
  cells
    .filter(([, text]) => text)
    .map(([name, text]) => `${name}: ${text}`)
    .join(", ");

/** The correction that is on its way to the server, if there is one. */
function unsavedText(entry) {
  const action = state.saving.findLast(({ ids }) => ids.has(entry.id))?.action;
  if (action?.verb === "pick") return entry.alternatives[action.index].value;
  return { type: action?.text, empty: "" }[action?.verb];
}

export function drawValue(entry) {
  const unsaved = unsavedText(entry);
  if (unsaved !== undefined) return changed(entry.value, unsaved);
  const answer = answerOf(entry);
  const union = replacedUnionOf(entry);
  if (removedRowOf(entry))
    return [el("del", {}, isList(entry) ? count(entry.rowCount, partOf(entry)) : entry.value)];
  if (union) return replacedValue(entry, union);
  if (isList(entry)) return [listText(entry, answer)];
  if (answer?.object) return changed("", summary(Object.entries(answer.object.cells)));
  if (answer?.correction !== undefined) return changed(entry.value, answer.correction);
  return [orEmpty(entry.value)];
}

function listText(list, answer) {
  const part = partOf(list);
  if (!answer) return list.asked ? `Is any ${part} missing?` : count(list.rowCount, part);
  return answer.added?.length ? `${count(answer.added.length, part)} added` : `No ${part} is missing`;
}

/** The new member's own fields have no cell, so they are written after the value of the first. */
function replacedValue(entry, union) {
  const { cells } = state.progress.replaced.get(union.path);
  const entries = state.doc.entries.filter((other) => isInside(other.path, union.path));
  const names = entries.map((other) => relativePath(other.path, union.path));
  const now = cells[relativePath(entry.path, union.path)];
  let own = changed(entry.value, now);
  if (now === undefined) own = [el("del", {}, entry.value)];
  else if (now === entry.value) own = [now];
  const isFirst = entry === entries.find((other) => !isShared(other.path, union));
  const more = isFirst && summary(Object.entries(cells).filter(([name]) => !names.includes(name)));
  return more ? [...own, " ", el("ins", { className: "more" }, more)] : own;
}

/** Changes whenever `drawValue` would give something else. */
export function valueVersion(entry) {
  const union = replacedUnionOf(entry);
  return JSON.stringify([
    entry.value,
    unsavedText(entry),
    answerOf(entry),
    removedRowOf(entry),
    union && state.progress.replaced.get(union.path),
  ]);
}
