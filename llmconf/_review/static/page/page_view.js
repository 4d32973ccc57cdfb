// Shows one page of the original file with its marks, and lets the reviewer click or drag over its words.

import { pageOf } from "./document.js";
import { $, el, isStale, reveal, setText } from "./dom.js";
import { focusEditor } from "./draw_editor.js";
import { around, forgetFailures, lineHeight, outlinesOf, pageOfDocument, wordsOf } from "./page_images.js";
import { canPick, pickSpans, pickWord } from "./picking.js";
import { following, isOpen, marks, place, state, update } from "./state.js";

const ZOOM_STEP = 1.25;
const [MIN_ZOOM, MAX_ZOOM] = [0.4, 5];
/**
 * A narrow receipt is not stretched to the pane's width, but only until its lines are this many pixels
 * high.
 */
const COMFORTABLE_LINE = 26;
const MAX_STRETCH = 1.5;
/** These are shares of a page's width. */
const [MARGIN, NARROW_PRINT] = [0.04, 0.8];
const DRAG_PIXELS = 5;

const shownPage = () => pageOfDocument(state.viewer.page);
const wantsPage = () => Boolean(state.doc?.pageStarts) && !state.viewer.showsText;
export const showsPage = () => wantsPage() && !shownPage().error;

/** The number of pages of the open document, once one of them has loaded. */
let pageCount = 0;
/** Whether to show the foot of the page that loads next, because the reviewer scrolled back to it. */
let startsAtFoot = false;

export function drawPage() {
  const { doc, viewer, editing, preview } = state;
  if (isStale($("viewer"), doc)) pageCount = 0;
  if (isStale($("page-error"), editing, viewer.showsText)) forgetFailures();
  const page = wantsPage() ? shownPage() : {};
  pageCount = page.pageCount ?? pageCount;
  setText($("page-error"), page.error ? `The page cannot be shown, so this is its text: ${page.error}` : "");
  $("page").hidden = $("page-tools").hidden = !showsPage();
  $("viewer-tools").hidden = !doc?.pageStarts;
  $("pager").hidden = pageCount < 2;
  if (isStale($("page-number"), doc, viewer.page)) $("page-number").value = viewer.page;
  setText($("page-count"), `of ${pageCount}`);
  $("sheet").hidden = !page.image;
  if (!page.image) return void isStale($("page"));

  if (isStale($("sheet"), page, viewer.zoom, innerWidth)) drawImage(page);
  const shown = marks();
  if (isStale($("marks"), page, JSON.stringify(shown)))
    $("marks").replaceChildren(...shown.flatMap((mark) => drawMark(page, mark)));
  if (isStale($("page"), page, editing.id, preview, viewer.zoom, innerWidth, innerHeight)) showPlaceOn(page);
}

/** At the usual zoom the print fills the pane's width, and wide blank margins lie outside it. */
function drawImage(page) {
  const { viewer } = state;
  const [pane, sheet] = [$("page"), $("sheet")];
  const [left, , right] = page.words.length ? around(wordsOf(page).map(({ box }) => box)) : [0, 0, 1];
  const printed = right - left + 2 * MARGIN;
  const fitting = printed < NARROW_PRINT ? 100 / printed : 100;
  const widest = page.size[0] * (page.words.length ? COMFORTABLE_LINE / lineHeight(page) : MAX_STRETCH);
  sheet.style.width = `calc(${viewer.zoom} * min(${fitting}%, ${widest}px))`;
  if ($("image").firstChild !== page.image) {
    page.image.alt = `Page ${viewer.page} of the document`;
    $("image").replaceChildren(page.image);
    pane.scrollTop = startsAtFoot ? pane.scrollHeight : 0;
    startsAtFoot = false;
  }
  pane.scrollLeft = ((left + right) / 2) * sheet.offsetWidth - pane.clientWidth / 2;
}

function showPlaceOn(page) {
  const span = place();
  const [box] = span ? outlinesOf(page, span) : [];
  if (box) {
    const { left, top, width, height } = $("sheet").getBoundingClientRect();
    reveal(
      $("page"),
      new DOMRect(
        left + box[0] * width,
        top + box[1] * height,
        (box[2] - box[0]) * width,
        (box[3] - box[1]) * height,
      ),
    );
  }
  // The page that is needed next is that of the next question elsewhere, or else the following one.
  const isOnOtherPage = (entry) =>
    isOpen(entry) && entry.span && pageOf(state.doc, entry.span[0]) !== state.viewer.page;
  const next = pageCount > 1 && following(1, isOnOtherPage);
  if (next) pageOfDocument(pageOf(state.doc, next.span[0]));
  if (state.viewer.page < pageCount) pageOfDocument(state.viewer.page + 1);
}

function placeAt(element, [left, top, right, bottom]) {
  const percent = (fraction) => `${100 * fraction}%`;
  Object.assign(element.style, {
    left: percent(left),
    top: percent(top),
    width: percent(right - left),
    height: percent(bottom - top),
  });
  return element;
}

function drawMark(page, { span, kind, label }) {
  const key = (index) => index === 0 && label && el("kbd", {}, label);
  return outlinesOf(page, span).map((box, index) =>
    placeAt(el("div", { className: `box ${kind}` }, key(index)), box),
  );
}

export function goToPage(number) {
  if (Number.isInteger(number) && number >= 1 && number <= pageCount) state.viewer.page = number;
}

export function zoomBy(steps) {
  state.viewer.zoom = Math.min(MAX_ZOOM, Math.max(MIN_ZOOM, state.viewer.zoom * ZOOM_STEP ** steps));
}

/** Scrolls by most of a screen. At the end of a page, it goes on to the next. */
export function scrollViewer(direction) {
  const pane = $(showsPage() ? "page" : "text");
  const before = pane.scrollTop;
  pane.scrollTop += 0.8 * direction * pane.clientHeight;
  if (!showsPage() || Math.abs(pane.scrollTop - before) > 1) return;
  startsAtFoot = direction < 0 && state.viewer.page > 1;
  goToPage(state.viewer.page + direction);
}

// The pointer

function pointOf(event) {
  const { left, top, width, height } = $("sheet").getBoundingClientRect();
  return [(event.clientX - left) / width, (event.clientY - top) / height];
}

const rectangle = ([x1, y1], [x2, y2]) => [
  Math.min(x1, x2),
  Math.min(y1, y2),
  Math.max(x1, x2),
  Math.max(y1, y2),
];

/**
 * The words that a rectangle touches. The boxes of close lines overlap, so their top and bottom fifths do
 * not count.
 */
function wordsIn([left, top, right, bottom]) {
  return wordsOf(shownPage()).filter(({ box }) => {
    const edge = (box[3] - box[1]) / 5;
    return box[0] <= right && box[2] >= left && box[1] + edge <= bottom && box[3] - edge >= top;
  });
}

function wordAt([x, y]) {
  const offCentre = ({ box }) => Math.abs(box[1] + box[3] - 2 * y);
  const under = wordsOf(shownPage()).filter(
    ({ box }) => box[0] <= x && x <= box[2] && box[1] <= y && y <= box[3],
  );
  return under.sort((a, b) => offCentre(a) - offCentre(b))[0];
}

export function listenToPage() {
  const sheet = $("sheet");
  /** The press of the button, and the editing that it was made in. */
  let press = null;
  const isDrag = (event) =>
    Math.hypot(event.clientX - press.event.clientX, event.clientY - press.event.clientY) > DRAG_PIXELS;

  sheet.onmousedown = (event) => event.preventDefault();
  sheet.onpointerdown = (event) => {
    if (event.button !== 0 || !canPick()) return;
    press = { event, point: pointOf(event), editing: state.editing };
    sheet.setPointerCapture(event.pointerId);
  };
  sheet.onpointermove = (event) => {
    const box =
      press && isDrag(event)
        ? rectangle(press.point, pointOf(event))
        : canPick() && wordAt(pointOf(event))?.box;
    $("pointed").hidden = !box;
    sheet.classList.toggle("on-word", Boolean(box));
    if (box) placeAt($("pointed"), box);
  };
  sheet.onpointerup = (event) => {
    if (press?.editing === state.editing) {
      const word = wordAt(press.point);
      if (isDrag(event)) pickSpans(wordsIn(rectangle(press.point, pointOf(event))).map(({ span }) => span));
      else if (word) pickWord(word.span, event);
    }
    sheet.onpointercancel();
  };
  sheet.onpointercancel = sheet.onpointerleave = () => {
    press = null;
    $("pointed").hidden = true;
  };
  $("page-number").onchange = (event) => {
    goToPage(Number(event.target.value));
    event.target.value = state.viewer.page;
    update();
    focusEditor();
  };
}
