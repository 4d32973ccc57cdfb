// Goes from one document to another, and back and forth through the reviewer's own actions.

import { readDocument } from "./document.js";
import { fetchAhead } from "./page_images.js";
import { closeDocument, refresh, takeReply } from "./saving.js";
import { CONFLICT, GONE, call, inTurn, isIdle, post, randomId, tab } from "./server.js";
import { entryWith, isOpen, nextOpen, say, select, state } from "./state.js";

/** Well within the time after which the store lets a claim lapse. */
const RENEW_CLAIM_MS = 30_000;
const MAX_VISITED = 200;
const MEMORY = `llmconf ${location.pathname}`;

/**
 * Runs a job that moves the reviewer, after the actions before it are saved. If one is not, the reviewer
 * stays.
 */
function move(job) {
  const { failures } = state;
  state.moving += 1;
  inTurn(async () => {
    try {
      if (state.failures === failures) await job();
    } finally {
      state.moving -= 1;
    }
  });
}

function show(reply) {
  const { history } = state;
  closeDocument();
  state.left = reply.left;
  if (!reply.document) return void (history.position = history.visited.length);
  state.doc = readDocument(reply.document);
  state.holder = reply.holder ?? null;
  Object.assign(state.viewer, { page: 1, turns: 0 });
  takeReply(reply);
  select(nextOpen());
  if (!history.visited.includes(state.doc.id))
    history.visited = [...history.visited, state.doc.id].slice(-MAX_VISITED);
  history.position = history.visited.indexOf(state.doc.id);
  if (state.doc.pageStarts) fetchAhead(() => post({ do: "upcoming", skipped: history.skipped }));
}

/** Shows a document as the newest of those visited, even if it was visited before. */
function showAsNewest(reply) {
  state.history.visited = state.history.visited.filter((id) => id !== reply.document?.id);
  show(reply);
}

const claimNext = async (how = "next") =>
  showAsNewest(await call({ do: how, skipped: state.history.skipped }));

/** Asks for a document that was visited before. Gives null if it is no longer in the store. */
async function revisit(id) {
  try {
    return await call({ do: "open", id });
  } catch (refusal) {
    if (refusal.status === GONE) return null;
    throw refusal;
  }
}

export function nextDocument() {
  move(async () => {
    const { history, doc } = state;
    say("");
    if (!doc) history.skipped = [];
    else if (state.order.some(isOpen) && !state.holder)
      history.skipped = [...new Set([...history.skipped, doc.id])];
    for (const id of history.visited.slice(history.position + 1)) {
      const reply = await revisit(id);
      if (reply && !reply.holder) return show(reply);
    }
    await claimNext();
  });
}

export function previousDocument() {
  move(async () => {
    const { visited, position } = state.history;
    say("");
    for (const id of visited.slice(0, position).reverse()) {
      const reply = await revisit(id);
      if (reply) return show(reply);
    }
    say("The earlier documents are no longer in the store.", true);
  });
}

export function takeOver() {
  move(async () => show(await call({ do: "open", id: state.doc.id, take_over: true })));
}

export const undo = () => takeBack("undo", "redo", "Undid");
export const redo = () => takeBack("redo", "undo", "Redid");

function takeBack(from, to, verb) {
  move(async () => {
    const taken = state.history[from].pop();
    if (!taken) return say(`There is nothing to ${from}.`);
    const step = randomId();
    let reply;
    try {
      reply = await call({ do: "undo", id: taken.id, step, undone: taken.step });
    } catch (refusal) {
      // It can be tried again once the colleague has closed the document.
      if (refusal.status === CONFLICT) state.history[from].push(taken);
      await refresh();
      return say(`Cannot ${from} “${taken.done}”: ${refusal.message}`, true);
    }
    state.history[to].push({ ...taken, step });
    if (taken.id === state.doc?.id) takeReply(reply);
    else show(await call({ do: "open", id: taken.id }));
    select(entryWith(taken.entry) ?? nextOpen());
    say(`${verb}: ${taken.done}.`);
  });
}

/** Opens the document that the address names, or else the one that this tab had, or else the next. */
export function start() {
  const asked = new URLSearchParams(location.search).get("id");
  window.history.replaceState(null, "", location.pathname);
  // It is kept only between two loads, so that a duplicated tab starts afresh.
  const memory = JSON.parse(sessionStorage.getItem(MEMORY));
  sessionStorage.removeItem(MEMORY);
  if (memory) Object.assign(state, { history: memory.history, viewer: memory.viewer });
  move(async () => {
    if (memory) await call({ do: "leave", tab: memory.tab });
    if (asked) return showAsNewest(await call({ do: "open", id: asked, take_over: true }));
    const earlier = memory?.id && (await revisit(memory.id));
    if (earlier && !earlier.holder) return show(earlier);
    await claimNext("start");
  });

  const renew = () => isIdle() && inTurn(refresh);
  setInterval(renew, RENEW_CLAIM_MS);
  document.addEventListener("visibilitychange", () => document.hidden || renew());
  addEventListener("beforeunload", (event) => state.saving.length && event.preventDefault());
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  addEventListener("pagehide", () => {
    const { history, viewer, doc } = state;
    sessionStorage.setItem(MEMORY, JSON.stringify({ tab, id: doc?.id, history, viewer }));
    // If this does not arrive, the claim lapses by itself.
    post({ do: "leave" }, { keepalive: true }).catch(() => {});
  });
}
