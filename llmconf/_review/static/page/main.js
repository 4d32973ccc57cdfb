// The review page. Keys and clicks change the state (state.js), and the screen is drawn from the state.

import { drawCrop } from "./crop.js";
import { drawControls, setUpControls } from "./draw_controls.js";
import { drawEditor } from "./draw_editor.js";
import { drawFields } from "./draw_fields.js";
import { drawQuestion } from "./draw_question.js";
import { listenToInput } from "./input.js";
import { start } from "./navigation.js";
import { drawPage, listenToPage } from "./page_view.js";
import { onUpdate, update } from "./state.js";
import { drawText, listenToText } from "./text_view.js";

let isDrawing = false;

onUpdate(() => {
  // Drawing can move the focus, whose handlers update the state in their turn.
  if (isDrawing) return queueMicrotask(update);
  isDrawing = true;
  try {
    for (const draw of [drawControls, drawQuestion, drawEditor, drawFields, drawPage, drawText, drawCrop])
      draw();
  } finally {
    isDrawing = false;
  }
});
setUpControls();
listenToInput();
listenToPage();
listenToText();
addEventListener("resize", () => update());
start();
update();
