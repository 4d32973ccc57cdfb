// Draws the zoomed part of the page that stands beside the question.

import { isList, pageOf } from "./document.js";
import { $, isStale } from "./dom.js";
import { around, boxesOf, outlinesOf, pageOfDocument, wordsOf } from "./page_images.js";
import { current, marks, place, state } from "./state.js";

/** The heights of a line of print in the crop, in pixels. */
const [SMALLEST_LINE, LARGEST_LINE] = [15, 34];
/** What is shown takes at most this share of the crop. */
const FILL = 0.92;
/** The share of the spare width that is left of the value. */
const SPARE_BEFORE = 0.75;
const COLOURS = { now: "#e08a00", other: "#8a3ffc", picked: "#1a7338" };

const inPixels = (page, box) => box.map((edge, i) => edge * page.size[i % 2]);

function cropped() {
  const entry = current();
  const span = state.doc?.pageStarts && entry && !isList(entry) && !state.editing.form && place();
  if (!span) return null;
  const page = pageOfDocument(pageOf(state.doc, span[0]));
  const boxes = page.image ? boxesOf(page, span) : [];
  // While the page loads, the crop keeps its room, so that the buttons below it do not jump.
  return page.error || (page.image && !boxes.length) ? null : { page, span, boxes };
}

export const hasCrop = () => Boolean(cropped());

export function drawCrop() {
  const canvas = $("crop");
  const { page, span, boxes } = cropped() ?? {};
  canvas.hidden = !page;
  if (!page) return;
  const shown = marks().filter(({ kind }) => COLOURS[kind]);
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
    Math.round(side * devicePixelRatio),
  );
  if (!isStale(canvas, page.image, span, width, height, JSON.stringify(shown))) return;
  Object.assign(canvas, { width, height });
  if (!page.image) return;

  const { scale, x, y } = framing(page, boxes, width, height);
  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "high";
  context.setTransform(scale, 0, 0, scale, -x * scale, -y * scale);
  context.drawImage(page.image, 0, 0);
  context.lineWidth = (2 * devicePixelRatio) / scale;
  const gap = 1.5 * context.lineWidth;
  for (const mark of shown) {
    context.strokeStyle = COLOURS[mark.kind];
    for (const [l, t, r, b] of outlinesOf(page, mark.span).map((box) => inPixels(page, box))) {
      context.strokeRect(l - gap, t - gap, r - l + 2 * gap, b - t + 2 * gap);
    }
  }
}

/** Gives the crop's scale, and the point of the image at its top left. */
function framing(page, boxes, width, height) {
  const [left, top, right, bottom] = inPixels(page, around(boxes));
  const [, lineTop, , lineBottom] = inPixels(page, boxes[0]);
  const level = wordsOf(page).filter(({ box }) => box[1] < boxes[0][3] && box[3] > boxes[0][1]);
  const [lineStart, , lineEnd] = inPixels(page, around([...boxes, ...level.map(({ box }) => box)]));
  const forLineOf = (pixels) => (pixels * devicePixelRatio) / (lineBottom - lineTop);
  const toFit = (from, to) => (FILL * width) / (to - from);
  const largest = Math.min(forLineOf(LARGEST_LINE), toFit(left, right), (FILL * height) / (bottom - top));
  const smallest = Math.min(largest, forLineOf(SMALLEST_LINE));

  // The label and the unit are on the value's line, so as much of that is shown as can still be read.
  const withLine = [toFit(lineStart, lineEnd), toFit(lineStart, right)].find((scale) => scale >= smallest);
  const scale = Math.min(largest, withLine ?? largest);
  const spare = width / scale - (right - left);
  const x = withLine ? lineStart - ((1 - FILL) / 2) * (width / scale) : left - SPARE_BEFORE * spare;
  return { scale, x, y: (top + bottom - height / scale) / 2 };
}
