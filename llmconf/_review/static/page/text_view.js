// Shows the document's text with its marks, and lets the reviewer click or drag over its words.

import { $, el, isStale, reveal } from "./dom.js";
import { showsPage } from "./page_view.js";
import { canPick, pickSpans, pickWord } from "./picking.js";
import { marks, place, state } from "./state.js";

/** The text is cut into blocks of whole lines, so that a new mark does not lay out a whole contract again. */
const BLOCK_CHARACTERS = 4000;
const LONGEST_WORD = 200;

/** Each is `{start, end, element}`. */
let blocks = [];

export function drawText() {
  const { doc, editing, preview } = state;
  const pane = $("text");
  pane.hidden = showsPage();
  if (pane.hidden) return void isStale($("text-view"));
  if (isStale(pane, doc)) {
    blocks = blocksOf(doc?.text ?? "");
    const missing =
      doc && !doc.text ? [el("i", {}, "No text was stored for this document. Check the original.")] : [];
    pane.replaceChildren(...missing, ...blocks.map((block) => block.element));
    pane.scrollTop = 0;
  }
  const shown = marks();
  for (const block of blocks)
    drawBlock(
      block,
      shown.filter(({ span }) => span[0] < block.end && span[1] > block.start),
    );
  const span = place();
  if (isStale($("text-view"), doc, editing.id, preview) && span) {
    const box = rangeOf(span)?.getBoundingClientRect();
    if (box) reveal(pane, box);
  }
}

function blocksOf(text) {
  const made = [];
  for (let start = 0; start < text.length; start = made.at(-1).end) {
    made.push({
      start,
      end: text.indexOf("\n", start + BLOCK_CHARACTERS) + 1 || text.length,
      element: el("div"),
    });
  }
  return made;
}

function drawBlock({ start, end, element }, shown) {
  if (!isStale(element, JSON.stringify(shown))) return;
  const edges = shown.flatMap((mark) => mark.span).filter((edge) => edge > start && edge < end);
  const cuts = [...new Set([start, ...edges, end])].sort((a, b) => a - b);
  const pieces = cuts.slice(0, -1).map((from, i) => {
    const piece = state.doc.text.slice(from, cuts[i + 1]);
    const mark = shown.findLast(({ span }) => span[0] <= from && from < span[1]);
    return mark ? el("mark", { className: mark.kind, title: mark.label ?? "" }, piece) : piece;
  });
  element.replaceChildren(...pieces);
}

/** Gives the text node at an offset of the text, and the offset within it. */
function nodeAt(offset) {
  const block = blocks.findLast(({ start }) => start <= offset);
  let rest = offset - block.start;
  for (const child of block.element.childNodes) {
    if (rest <= child.textContent.length) return [child.firstChild ?? child, rest];
    rest -= child.textContent.length;
  }
  return [block.element, 0];
}

function rangeOf([start, end]) {
  if (!blocks.length) return null;
  const range = new Range();
  range.setStart(...nodeAt(start));
  range.setEnd(...nodeAt(end));
  return range;
}

function offsetOf(node, offset) {
  const block = blocks.find(({ element }) => element.contains(node));
  if (!block) return null;
  const before = new Range();
  before.setStart(block.element, 0);
  before.setEnd(node, offset);
  return block.start + before.toString().length;
}

function selectedSpan() {
  const selection = getSelection();
  if (selection.isCollapsed) return null;
  const { startContainer, startOffset, endContainer, endOffset } = selection.getRangeAt(0);
  const span = [offsetOf(startContainer, startOffset), offsetOf(endContainer, endOffset)];
  return span.includes(null) ? null : span;
}

function wordAt({ clientX: x, clientY: y }) {
  // Safari has only the second.
  const caret = document.caretPositionFromPoint?.(x, y) ?? document.caretRangeFromPoint?.(x, y);
  const offset =
    caret && offsetOf(caret.offsetNode ?? caret.startContainer, caret.offset ?? caret.startOffset);
  if (!Number.isInteger(offset)) return null;
  const { text } = state.doc;
  const before = text
    .slice(Math.max(0, offset - LONGEST_WORD), offset)
    .split(/\s/)
    .at(-1);
  const after = text.slice(offset, offset + LONGEST_WORD).split(/\s/)[0];
  const span = [offset - before.length, offset + after.length];
  // A click in the margin also puts the caret beside a word.
  const isHit = [...rangeOf(span).getClientRects()].some(
    (box) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom,
  );
  return isHit ? span : null;
}

export function listenToText() {
  $("text").onmousedown = (press) => {
    if (press.button !== 0 || !canPick()) return;
    const { editing } = state;
    const isClick = press.shiftKey || press.ctrlKey || press.metaKey || press.detail > 1;
    if (isClick) press.preventDefault();
    if (press.detail > 1) return;
    const release = (event) => {
      if (state.editing !== editing) return;
      const [dragged, word] = [!isClick && selectedSpan(), wordAt(press)];
      if (dragged) pickSpans([dragged]);
      else if (word) pickWord(word, event);
    };
    addEventListener("mouseup", release, { once: true });
  };
}
