// Draws the zoomed part of the page that stands beside the question.

import { isList, pageOf } from "./document.js";
import { $, isStale } from "./dom.js";
import { around, boxesOf, outlinesOf, pageOfDocument, wordsOf } from "./page_images.js";
import { current, marks, place, state } from "./state.js";

/** In the crop, a line of print is this share of the height, unless the value would then not fit. */
const LINE_SHARE = 0.36;
const FILL = 0.92;
const COLOURS = { now: "#e08a00", other: "#8a3ffc", picked: "#1a7338" };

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
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
  if (!isStale(canvas, page.image, span, width, height, JSON.stringify(shown))) return;
  Object.assign(canvas, { width, height });
  if (!page.image) return;

  const inPixels = (box) => box.map((edge, i) => edge * page.size[i % 2]);
  const [left, top, right, bottom] = inPixels(around(boxes));
  const [, lineTop, , lineBottom] = inPixels(boxes[0]);
  const scale = Math.min((LINE_SHARE * height) / (lineBottom - lineTop), (FILL * width) / (right - left), (FILL * height) / (bottom - top));
  // The crop begins where the value's line does, since a label is mostly to the left, if the value then fits.
  const isLevel = ({ box }) => box[1] < boxes[0][3] && box[3] > boxes[0][1];
  const [lineLeft] = inPixels(around([...boxes, ...wordsOf(page).filter(isLevel).map(({ box }) => box)]));
  const margin = ((1 - FILL) / 2) * (width / scale);
  const x = Math.max(lineLeft - margin, right + margin - width / scale);
  const y = (top + bottom - height / scale) / 2;

  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "high";
  context.setTransform(scale, 0, 0, scale, -x * scale, -y * scale);
  context.drawImage(page.image, 0, 0);
  context.lineWidth = (2 * devicePixelRatio) / scale;
  const gap = 1.5 * context.lineWidth;
  for (const mark of shown) {
    context.strokeStyle = COLOURS[mark.kind];
    for (const [l, t, r, b] of outlinesOf(page, mark.span).map(inPixels)) {
      context.strokeRect(l - gap, t - gap, r - l + 2 * gap, b - t + 2 * gap);
    }
  }
}
