// Fills in the correction from words that the reviewer clicks or drags over, on the page or in the text.

import { takesForm, takesValue, type } from "./answering.js";
import { focusEditor } from "./draw_editor.js";
import { canAnswer, current, state, update } from "./state.js";

export const canPick = () =>
  canAnswer() && Boolean(state.editing.form || takesValue(current()) || takesForm(current()));

/** A click takes a word. With Shift it takes all up to that word, and with Ctrl it adds the word. */
export function pickWord(span, event) {
  const { picked, form } = state.editing;
  if (!picked.length) return pickSpans([span]);
  if (event.shiftKey) return pickSpans([[Math.min(picked[0][0], span[0]), Math.max(picked[0][1], span[1])]]);
  const [, lastEnd] = picked.at(-1);
  const hint = form
    ? form.members[form.member].inputs.find(([name]) => name === form.input)?.[1]
    : current().field.hint;
  // A name or a date is clicked word by word. The number after a number is another number.
  const goesOn =
    !hint?.endsWith("number") && span[0] >= lastEnd && !state.doc.text.slice(lastEnd, span[0]).trim();
  pickSpans(goesOn || event.ctrlKey || event.metaKey ? [...picked, span] : [span]);
}

export function pickSpans(spans) {
  const text = spans
    .map((span) => state.doc.text.slice(...span))
    .join(" ")
    .replace(/\s+/g, " ")
    .trim()
    .replace(/[,;:]$/, "");
  if (!text || !canPick()) return;
  const { editing } = state;
  if (editing.form) editing.form.values[editing.form.input] = text;
  else type(text);
  Object.assign(editing, { picked: spans, problem: null });
  update();
  // The text is selected, so that it can be copied, and so that typing replaces it.
  focusEditor()?.select();
}
