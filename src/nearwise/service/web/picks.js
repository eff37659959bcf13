// The screen for trying the recommender: picks with their reasons, a search, and a person's history.

import { byId, fill, offer } from "./elements.js";
import { finder } from "./finder.js";
import { browserMemory } from "./memory.js";
import { noItems } from "./no_items.js";
import * as person from "./person.js";
import { loading, saving } from "./problems.js";
import { ratingRow } from "./rating_row.js";
import { forecast, why } from "./reasons.js";
import { ask, turns } from "./requests.js";
import { scaleOf } from "./scale.js";
import { count, short, whole } from "./words.js";

const PICKS = 6, RESULTS = 5, RECENT = 6;
const PAUSE_MS = 300;
const nextTurn = turns();

let view = null; // what is on screen: whose it is, the scale, their history and their picks
let found = { text: "", items: [], total: 0 };
let recent = RECENT, timer;

function picksNote({ picks, history, scale, name }) {
  if (!picks.length) {
    const others = person.skipsOf(name).length ? "has a reaction, is skipped or is retired" : "has a reaction or is retired";
    return `Nothing is left to pick: every item ${others}.`;
  }
  const ratings = scale.kind === "ratings" ? ` Ratings run from ${short(scale.low)} (worst) to ${short(scale.high)} (best).` : "";
  return `${history.size ? "" : "These are what a newcomer gets. React to one, and the others change."}${ratings}`.trim();
}

function showPicks() {
  const { picks, scale, name } = view, skips = person.skipsOf(name).length;
  byId("picks-heading").textContent = `Picks for ${name}`;
  byId("picks-note").textContent = picksNote(view);
  fill(byId("picks-list"), ...picks.map((pick) =>
    ratingRow(pick, view, { notes: [why(pick, scale), [forecast(pick, scale)]], canSkip: true })));
  byId("unskip").textContent = `Bring back ${count(skips, "skipped item")}`;
  offer(byId("unskip"), skips > 0, byId("picks-list"));
}

function showHistory() {
  const { history, scale } = view, title = scale.kind === "events" ? "What you did" : "Your ratings";
  byId("history-heading").textContent = history.size ? `${title} (${whole(history.size)})` : title;
  byId("history-note").textContent = history.size ? "" : "Nothing yet. What you do here is stored like any visitor's reactions, until you erase it.";
  fill(byId("history"), ...[...history.values()].slice(0, recent).map((entry) => ratingRow(entry, view)));
  offer(byId("history-more"), history.size > recent, byId("history"));
}

function showResults() {
  byId("rate-results").hidden = !(view && found.text);
  if (!view) return;
  byId("rate-total").textContent = found.total
    ? `${count(found.total, "result")} for “${found.text}”`
    : `No title has every word of “${found.text}”`;
  fill(byId("rate-found"), ...found.items.map((entry) => ratingRow(entry, view)));
}

// One person's ratings must never stand under another's name.
function showNobody(reason) {
  view = null;
  for (const list of ["picks-list", "history"]) fill(byId(list));
  byId("picks-heading").textContent = "Picks";
  byId("history-heading").textContent = "Your ratings";
  byId("picks-note").textContent = reason;
  byId("history-note").textContent = "";
  byId("unskip").hidden = byId("history-more").hidden = true;
  showResults();
}

async function load() {
  const isLatest = nextTurn(), name = person.currentName();
  if (!person.isUsable(name)) {
    showNobody("Type a name without a slash, or start as a new person.");
    return;
  }
  const [catalog, picks, history] = await Promise.all([ask("catalog"), person.picksFor(name, PICKS), person.historyOf(name)])
    .catch((failure) => {
      if (isLatest() && view?.name !== name) showNobody("They have not been loaded.");
      throw failure;
    });
  if (!isLatest()) return;
  view = { name, picks, history, scale: scaleOf(catalog), reload };
  byId("nothing-to-pick").hidden = catalog.items > 0;
  byId("trying").hidden = !catalog.items;
  showPicks();
  showHistory();
  showResults();
}

function reload(done) {
  return loading("the picks", load, done);
}

export const open = () => reload();

function becomeTyped() {
  clearTimeout(timer);
  if (person.isUsable(person.currentName())) browserMemory.set("person", person.currentName());
  recent = RECENT;
  reload();
}

finder({
  form: byId("rate-search"),
  list: byId("rate-found"),
  more: byId("rate-more"),
  size: RESULTS,
  filter: (text) => (text ? {} : null),
  show(results) {
    found = results;
    showResults();
  },
});

byId("person").oninput = () => {
  clearTimeout(timer);
  timer = setTimeout(becomeTyped, PAUSE_MS);
};
byId("who").onsubmit = (event) => {
  event.preventDefault();
  becomeTyped();
};
byId("new-person").onclick = () => {
  byId("person").value = person.guestName();
  becomeTyped();
};
byId("erase").onclick = () => {
  const name = person.currentName();
  if (confirm(`Erase everything that “${name}” has done? This cannot be undone.`)) {
    saving(`erasing “${name}”`, () => person.erase(name), reload);
  }
};
byId("unskip").onclick = () => {
  person.unskip(person.currentName());
  reload();
};
byId("history-more").onclick = () => {
  recent += 4 * RECENT;
  showHistory();
};

fill(byId("nothing-to-pick"), ...noItems());
byId("person").value = browserMemory.get("person") ?? person.guestName();
browserMemory.set("person", person.currentName());
