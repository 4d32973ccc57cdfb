// Builds elements. Strings only ever become text nodes, so nothing in a document is read as markup.

export const $ = (id) => document.getElementById(id);

export function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const drawnWith = new WeakMap();

/**
 * Says whether an element was last drawn from other inputs, and remembers these.
 * Drawing only then is quick, and does not take a button away between the press and the release of a click.
 */
export function isStale(element, ...inputs) {
  const earlier = drawnWith.get(element);
  drawnWith.set(element, inputs);
  return earlier?.length !== inputs.length || inputs.some((input, i) => input !== earlier[i]);
}

/** Scrolls a pane so that a rectangle of the screen is in its middle, unless it is well in view already. */
export function reveal(pane, box) {
  const view = pane.getBoundingClientRect();
  const margin = Math.min(60, view.height / 4);
  if (box.top < view.top + margin || box.bottom > view.bottom - margin) {
    pane.scrollTop += box.top - view.top - Math.max(0, view.height - box.height) / 2;
  }
  if (box.left < view.left || box.right > view.left + pane.clientWidth) {
    pane.scrollLeft += box.left - view.left - Math.max(0, pane.clientWidth - box.width) / 2;
  }
}
