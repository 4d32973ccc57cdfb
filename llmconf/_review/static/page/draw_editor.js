// Draws where the reviewer types: the box for one value, or the form for a row or an object.

import { focusInput, takesForm, takesValue } from "./answering.js";
import { inputLabel, isList, partOf } from "./document.js";
import { $, el, isStale } from "./dom.js";
import { canAnswer, current, state, update } from "./state.js";

const inputs = () => [...$("form").querySelectorAll("input")];

/** Puts the caret where typing belongs, and gives that element. */
export function focusEditor() {
  const { form } = state.editing;
  const element = form ? inputs().find((input) => input.name === form.input) : $("typed");
  if (element && !element.hidden) element.focus({ preventScroll: !form });
  else document.activeElement?.blur();
  return element;
}

export function drawEditor() {
  const { editing } = state;
  const { form, problem } = editing;
  const entry = current();
  const box = $("typed");
  box.hidden = Boolean(form) || !entry;
  box.readOnly = !canAnswer() || !(takesValue(entry) || takesForm(entry));
  box.placeholder = entry && !state.holder ? placeholder(entry) : "";
  box.ariaInvalid = String(Boolean(problem));
  if (box.value !== editing.text) box.value = editing.text;
  if (isStale(box, editing.text, box.hidden)) fitHeight(box);

  $("form").hidden = !form;
  if (isStale($("form"), form, form?.member)) $("form").replaceChildren(...(form ? drawForm(form) : []));
  for (const input of inputs()) {
    if (input.value !== (form.values[input.name] ?? "")) input.value = form.values[input.name] ?? "";
    input.ariaInvalid = String(problem?.input === input.name);
  }
  if (isStale($("editor"), editing, form, form?.member, Boolean(editing.text))) {
    if (form && problem?.input) focusInput(form, problem.input);
    focusEditor();
  }
}

function placeholder(entry) {
  if (takesForm(entry)) return isList(entry) ? `Type to add a ${partOf(entry)}` : "Type to fill it in";
  if (!takesValue(entry)) return "";
  return `${state.doc.text ? "Type or click" : "Type"} to correct (${entry.field.hint})`;
}

function fitHeight(box) {
  box.style.height = "";
  if (box.value) box.style.height = `${box.scrollHeight + box.offsetHeight - box.clientHeight}px`;
}

function drawForm(form) {
  const { members } = form;
  const labels = members[form.member].inputs.map(([name, hint]) => {
    const input = el("input", { name, placeholder: hint, title: hint, autocomplete: "off", dir: "auto" });
    input.onfocus = () => {
      if (form.input !== name) state.editing.picked = [];
      form.input = name;
    };
    input.oninput = () => {
      form.values[name] = input.value;
      Object.assign(state.editing, { picked: [], problem: null });
      update();
    };
    return el("label", {}, inputLabel(name), input);
  });
  if (members.length === 1) return labels;
  const kind = el(
    "select",
    {},
    members.map((member) => el("option", {}, member.label)),
  );
  kind.selectedIndex = form.member;
  kind.onchange = () => {
    form.member = kind.selectedIndex;
    focusInput(form, null);
    update();
    // The arrow keys choose a kind one step at a time.
    $("form").querySelector("select").focus();
  };
  return [el("label", {}, "kind", kind), ...labels];
}
