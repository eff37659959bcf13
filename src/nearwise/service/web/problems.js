// Runs loads and changes, and says in plain words what was and was not done.

import { button, byId, element, fill, paragraph } from "./elements.js";
import { Failure } from "./requests.js";
import { capital, count } from "./words.js";

const unloaded = new Map(); // by what failed to load: its message, and how to try again
const unsaved = new Map(); // by what failed to be saved: its message
const SAID_MS = 4_000;
let changes = Promise.resolve(), waiting = 0, timer;

function showProgress(outcome = "") {
  clearTimeout(timer);
  byId("saved").textContent = waiting ? `Saving ${count(waiting, "change")}…` : outcome;
  if (!waiting) timer = setTimeout(() => fill(byId("saved")), SAID_MS);
}

addEventListener("beforeunload", (event) => {
  if (waiting) event.preventDefault();
});

function show() {
  const line = (text, label, action) => element("div", {}, paragraph(text), button(label, action));
  const dismiss = (what) => () => {
    unsaved.delete(what);
    show();
  };
  fill(byId("problems"),
    ...[...unsaved].map(([what, text]) => line(text, "Dismiss", dismiss(what))),
    ...[...unloaded].map(([what, { text }]) => line(text, "Try again", () => loading(what, unloaded.get(what).load))));
}

export function forgetFailedLoads() {
  unloaded.clear();
  show();
}

// `what` is such as "the picks". `done` tells of a change that was made just before.
export async function loading(what, load, done = "") {
  try {
    await load();
    unloaded.delete(what);
  } catch (failure) {
    if (!(failure instanceof Failure)) throw failure;
    const opening = done ? `${capital(done)} was saved, but ${what}` : capital(what);
    const text = `${opening} could not be loaded, because ${failure.message}. What you see may be out of date.`;
    if (failure.status !== 401) unloaded.set(what, { text, load });
  }
  show();
}

// `what` is such as "your rating of Heat". Changes are sent one by one, so that the last one stands.
// A change may return its own sentence for how it went.
export function saving(what, change, reload) {
  const save = async () => {
    let outcome = "";
    try {
      const said = await change();
      outcome = typeof said === "string" ? said : `${capital(what)} was saved.`;
    } catch (failure) {
      if (!(failure instanceof Failure)) throw failure;
      unsaved.set(what, failure.isRefusal
        ? `${capital(what)} was not saved, because ${failure.message}.`
        : `${capital(what)} may not have been saved, because ${failure.message}. It is safe to do it again.`);
      show();
      return;
    } finally {
      waiting -= 1;
      showProgress(outcome);
    }
    unsaved.delete(what);
    show();
    reload(what);
  };
  waiting += 1;
  showProgress();
  changes = changes.then(save, save);
}
