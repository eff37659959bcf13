// The loop: show a row, take an answer, and move on only when the server has saved it.

import { showCard } from "./card.js";
import { Choices } from "./choices.js";
import { byId, count } from "./elements.js";
import { setUpHistory, showAnswers } from "./history.js";
import { ask } from "./requests.js";
import { showDoubts, showSummary } from "./summary.js";

const GLANCE = 300; // milliseconds; a press sooner than this was meant for the row before
const POLL = 1_000;

let state = null;
let card = null; // on show: the server's next row, or a doubtful one that was opened
let unconfirmed = null; // a change that was sent and got no reply
let isBusy = false;
let isOffline = false;
let readyAt = 0;

const search = byId("search");
const choices = new Choices((label) => answer(card, label, choices.guess));
const complain = (text) => (byId("problem").textContent = text);
const describe = ({ id, label }) => (label === null ? `skipping row ${id}` : `${spoken(label)} for row ${id}`);
const spoken = (label) => (state.multi_label && /^\[(".*")?\]$/.test(label) ? JSON.parse(label).join(", ") || "no label" : label);

function answer(about, label, guess = null) {
  const what = describe({ id: about.id, label });
  const isIn = ({ last }) => last?.id === about.id && (last.label === null) === (label === null);
  return change("answer", { row: about.row, label, guess }, what, isIn, about);
}

function rename(old, name) {
  const isIn = ({ classes }) => classes.every(([one]) => one !== old);
  return change("rename", { old, new: name }, `renaming ${old} to ${name}`, isIn);
}

function undo() {
  const { last, answers } = state;
  if (last) change("undo", {}, `undoing ${describe(last)}`, (next) => next.answers < answers);
}

function skip() {
  if (card?.label === null) answer(card, null);
  else if (card) open(state.card);
}

async function change(path, body, what, isIn, about = null) {
  if (isBusy || performance.now() < readyAt) return;
  hold();
  const { version, lines } = state;
  const typed = search.value;
  search.value = ""; // now, since any later letters are for the next row
  try {
    await show(await ask(path, { version, ...body }));
    byId("saved").textContent = `Saved: ${what}`;
    complain("");
    unconfirmed = null;
  } catch (error) {
    byId("saved").textContent = "";
    choices.clear(typed);
    if (error.status) {
      if (!unconfirmed) complain(`Not saved: ${what}. The cause: ${error.message}.`);
    } else {
      unconfirmed = { what, about, isIn: (next) => next.lines > lines && isIn(next) };
      goOffline();
    }
  }
  release();
}

function hold() {
  isBusy = true;
  byId("work").ariaBusy = "true";
}

function release() {
  isBusy = false;
  readyAt = performance.now() + GLANCE;
  setTimeout(() => (byId("work").ariaBusy = String(isBusy || performance.now() < readyAt)), GLANCE + 5);
}

async function show(next) {
  const hasMoved = next.version !== state?.version;
  state = next;
  byId("review").hidden = false;
  byId("undo").disabled = !state.last;
  showSummary(state);
  showDoubts(state.doubts, hasMoved, state.multi_label, { answer, open });
  if (hasMoved) showAnswers();
  if (hasMoved) await present(state.card, !byId("doubts").matches(":focus-within"));
}

async function present(next, takesFocus) {
  await showCard(next);
  if (next?.row !== card?.row) byId("card").scrollIntoView({ block: "nearest" });
  card = next;
  byId("choosing").hidden = byId("skip").hidden = !card;
  byId("skip-name").textContent = card?.label === null ? "Skip" : "Back";
  search.placeholder = state.classes.length ? "Type to find or create a class" : "Type this row's class, then Enter";
  if (card) choices.offer(card, state);
  if (takesFocus) (state.classes.length && !search.value ? byId("work") : search).focus({ preventScroll: true });
}

async function open(next) {
  if (isBusy) return;
  hold();
  search.value = "";
  await present(next, true);
  release();
}

function goOffline() {
  isOffline = true;
  const saved = state ? ` Saved so far: ${count(state.answers, "answer")}, in ${state.answers_file}.` : "";
  const unsure = unconfirmed ? ` Perhaps not saved: ${unconfirmed.what}.` : "";
  complain(`nearwise does not reply.${saved}${unsure} This page carries on when it is back.`);
}

// Brings what the model has learnt, what another tab did, and the fate of an unconfirmed change.
async function refresh() {
  const before = state;
  const next = await ask("state");
  if (isBusy || state !== before) return;
  if (isOffline || unconfirmed) complain("");
  const lost = unconfirmed && !unconfirmed.isIn(next) ? unconfirmed.about : null;
  if (unconfirmed?.isIn(next)) byId("saved").textContent = `Saved: ${unconfirmed.what}`;
  else if (unconfirmed) complain(`nearwise is back. Not saved: ${unconfirmed.what}. Please answer again.`);
  [isOffline, unconfirmed] = [false, null];
  if (next.version === state?.version) return show(next);
  hold();
  await show(next);
  // A server that was started again may have chosen another row, or even another file.
  const again = lost && (await ask(`rows/${lost.row}`).catch(() => null));
  if (again && again.id === lost.id) await present(again, true);
  release();
}

async function poll() {
  try {
    await refresh();
  } catch (error) {
    if (error.status === 401) return askForToken();
    if (error.status) complain(error.message);
    else goOffline();
  }
  setTimeout(poll, POLL);
}

function askForToken() {
  complain(sessionStorage.token ? "Wrong token." : "");
  byId("review").hidden = true;
  byId("sign-in").hidden = false;
  byId("token").focus();
}

// What a key does, if it is ours and not the focused element's.
function actionOf({ key, target, ctrlKey, metaKey, altKey, shiftKey }) {
  const isTyping = target === search && search.value !== "";
  if (ctrlKey || metaKey || altKey) return key === "z" && !altKey && !shiftKey && !isTyping && undo;
  if (key === "ArrowLeft") return !isTyping && undo;
  if (!card) return null;
  if (key === "ArrowRight") return !isTyping && skip;
  if (key === "Escape") return () => (choices.clear(), byId("work").focus());
  if (key === "/" && target !== search) return () => search.focus();
  const isOnControl = target.matches("button, summary, #card");
  if (key === "ArrowDown" && !isOnControl) return () => choices.move(1);
  if (key === "ArrowUp" && !isOnControl) return () => choices.move(-1);
  if (key === "Enter") return !isOnControl && (() => choices.enter());
  const label = choices.withKey(key);
  return target !== search && label !== undefined && (() => isBusy || choices.pick(label));
}

document.onkeydown = (event) => {
  if (byId("review").hidden || event.isComposing || event.target.matches("aside input, aside select")) return;
  const action = actionOf(event);
  const isHeld = event.repeat && !["ArrowDown", "ArrowUp"].includes(event.key);
  if (action || (isHeld && event.key === "Enter")) event.preventDefault();
  if (action && !isHeld) action();
  if (!action && /^\S$/u.test(event.key) && !event.ctrlKey && !event.metaKey) search.focus();
};

// After a click with the pointer, Enter must still mean the outlined label and not that button.
document.onclick = ({ detail, target }) => {
  if (detail && target.closest("button, summary")) byId("work").focus({ preventScroll: true });
};

setUpHistory({ open, rename });
byId("undo").onclick = undo;
byId("skip").onclick = skip;
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = byId("token").value.trim();
  location.reload();
};
poll();
