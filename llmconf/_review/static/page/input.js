// Turns keys and clicks into commands. Typing always corrects, so no command is a printable key.

import { choices, type } from "./answering.js";
import { COMMANDS } from "./commands.js";
import { $ } from "./dom.js";
import { focusEditor } from "./draw_editor.js";
import { canAnswer, isUntouched, state, update } from "./state.js";

const ARROWS = { ArrowUp: "↑", ArrowDown: "↓", ArrowRight: "→" };

function keyName(event) {
  // With Alt, a Mac gives another character, so the letter comes from the key's place.
  const placed = event.altKey && !/^[a-z]$/i.test(event.key) && /^(?:Key|Digit)(.)$/.exec(event.code)?.[1];
  const key = placed || (ARROWS[event.key] ?? event.key);
  const held = [(event.ctrlKey || event.metaKey) && "Ctrl", event.altKey && "Alt", event.shiftKey && "Shift"];
  return [...held.filter(Boolean), key.length === 1 ? key.toUpperCase() : key].join("+");
}

function commandFor(name) {
  const number = /^(?:F([1-4])|Alt\+([1-9]))$/.exec(name);
  if (number) {
    const choice = state.doc && choices()[(number[1] ?? number[2]) - 1];
    // Without such a choice, Alt and a digit may be how this keyboard types a character.
    return choice || number[1] ? { can: () => choice && canAnswer(), run: () => choice.pick() } : null;
  }
  return Object.values(COMMANDS).find(
    (command) => command.keys.includes(name) && (command.always || isUntouched()),
  );
}

function run(command) {
  if (!command.can()) return;
  command.run();
  update();
}

function onKey(event) {
  if (event.isComposing || !event.key || $("help").open) return;
  const name = keyName(event);
  const isOnControl = event.target.matches("button, a, #page-number");
  if (isOnControl && ["Enter", " "].includes(name)) return event.repeat && event.preventDefault();
  const command = commandFor(name);
  if (command) {
    event.preventDefault();
    // A key that is held down must not confirm what nobody has read.
    if (!event.repeat || command.repeats) run(command);
  } else if (
    /^(Shift\+)?.$|^Ctrl\+V$|^Backspace$/u.test(name) &&
    !event.target.matches("input, textarea, select")
  ) {
    focusEditor();
  }
}

/** The second click of a double click would fall on whatever the first has put in its place. */
function ignoreRepeatedClick(event) {
  const command = COMMANDS[event.target.closest("[data-command]")?.dataset.command];
  if (event.detail < 2 || command?.repeats || event.target.closest("input, textarea, select, dialog")) return;
  event.stopPropagation();
  event.preventDefault();
  if (event.target.closest("button")) focusEditor();
}

function onClick(event) {
  const button = event.target.closest("button");
  if (!button || button.closest("dialog")) return;
  const command = COMMANDS[button.dataset.command];
  if (command) run(command);
  // After a click with the mouse, Enter must confirm, and not press that button again.
  if (event.detail > 0 && !$("help").open) focusEditor();
}

function onTyped(event) {
  state.editing.picked = [];
  // A form would take the focus away in the middle of a composed character.
  if (event.isComposing) state.editing.text = event.target.value;
  else type(event.target.value);
  update();
}

export function listenToInput() {
  addEventListener("keydown", onKey);
  addEventListener("click", ignoreRepeatedClick, { capture: true });
  addEventListener("click", onClick);
  $("typed").addEventListener("input", onTyped);
  $("typed").addEventListener("compositionend", onTyped);
}
