// The screen for trying the recommender: picks with their reasons, a search, and a person's history.

import * as basket from "./basket.js";
import { byId, fill, offer } from "./elements.js";
import { finder } from "./finder.js";
import { noItems } from "./no_items.js";
import * as outbox from "./outbox.js";
import * as person from "./person.js";
import { released } from "./presses.js";
import { loading, saving } from "./problems.js";
import { ratingRow } from "./rating_row.js";
import { forecast, why } from "./reasons.js";
import { ask, turns } from "./requests.js";
import { scaleOf } from "./scale.js";
import * as who from "./who.js";
import { count, short, whole } from "./words.js";

const PICKS = 6, RESULTS = 5, RECENT = 6;
const nextTurn = turns();

let view = null; // what is on screen: whose it is, the scale, their history, the basket and their picks
let found = { text: "", items: [], total: 0 };
let recent = RECENT;

function picksNote({ picks, history, scale, name, inBasket }) {
  if (!picks.length) {
    const reasons = ["has a reaction", inBasket.length && "is in the basket", person.skipsOf(name).length && "is skipped"];
    return `Nothing is left to pick: every item ${reasons.filter(Boolean).join(", ")} or is retired.`;
  }
  const ratings = scale.kind === "ratings" ? ` Ratings run from ${short(scale.low)} (worst) to ${short(scale.high)} (best).` : "";
  return `${history.size + inBasket.length ? "" : "These are what a newcomer gets. React to one, and the others change."}${ratings}`.trim();
}

// The rows as they stand, with their buttons up to date.
function redraw() {
  byId("rate-results").hidden = !(view && found.text);
  if (!view) return;
  const { picks, history, scale } = view;
  byId("rate-total").textContent = found.total ? `${count(found.total, "result")} for “${found.text}”` : `No title or id is like “${found.text}”`;
  fill(byId("rate-found"), ...found.items.map((entry) => ratingRow(entry, view)));
  fill(byId("picks-list"), ...picks.map((pick) =>
    ratingRow(pick, view, { notes: [why(pick, view), [forecast(pick, scale)]], canSkip: true })));
  fill(byId("history"), ...[...history.values()].slice(0, recent).map((entry) => ratingRow(entry, view, { hasBasket: false })));
  offer(byId("history-more"), history.size > recent, byId("history"));
}

function showPerson() {
  const { name, history, scale } = view, skips = person.skipsOf(name).length;
  const title = scale.kind === "events" ? "What you did" : "Your ratings";
  byId("picks-heading").textContent = `Picks for ${name}`;
  byId("no-person").textContent = history.size || who.isGuest(name) ? ""
    : `There is no person called “${name}”. A name must match exactly, in its capitals too. If you react, you start a new person.`;
  byId("picks-note").textContent = picksNote(view);
  byId("history-heading").textContent = history.size ? `${title} (${whole(history.size)})` : title;
  byId("history-note").textContent = history.size ? "" : "Nothing yet. What you do here counts like any visitor's reactions.";
  byId("erase").hidden = false;
  redraw();
  const wasInBasket = byId("basket").contains(document.activeElement);
  fill(byId("basket"), ...basket.contents(reload));
  if (wasInBasket && !view.inBasket.length) byId("picks-list").querySelector("a")?.focus();
  byId("unskip").textContent = `Bring back ${count(skips, "skipped item")}`;
  offer(byId("unskip"), skips > 0, byId("picks-list"));
}

// One person's ratings must never stand under another's name.
function showNobody(reason) {
  view = null;
  for (const part of ["picks-list", "rate-found", "history", "history-note", "no-person", "erased"]) fill(byId(part));
  byId("picks-heading").textContent = "Picks";
  byId("history-heading").textContent = "Your ratings";
  byId("picks-note").textContent = reason;
  byId("unskip").hidden = byId("history-more").hidden = byId("erase").hidden = true;
  redraw();
}

// An item that is rated again keeps its place, or it would slide away from under the pointer.
function inOrderShown(history, shown) {
  const items = [...history.keys()].filter((item) => !shown.has(item)).concat([...shown.keys()].filter((item) => history.has(item)));
  return new Map(items.map((item) => [item, history.get(item)]));
}

async function load() {
  const isLatest = nextTurn(), name = who.currentName(), inBasket = basket.items(), tookOver = outbox.handOver();
  if (!person.isUsable(name)) {
    showNobody("Type a name without a slash, or start as a new person.");
    return;
  }
  const [catalog, picks, history] = await Promise.all([ask("catalog"), person.picksFor(name, PICKS, inBasket), person.historyOf(name)])
    .catch((failure) => {
      if (isLatest() && !view) showNobody("They have not been loaded.");
      throw failure;
    });
  if (view) await released();
  if (!isLatest()) return;
  tookOver();
  view = { name, picks, inBasket, history: inOrderShown(history, view?.history ?? new Map()), scale: scaleOf(catalog), redraw, reload };
  byId("nothing-to-pick").hidden = catalog.items > 0;
  byId("trying").hidden = !catalog.items;
  who.remember(name, history.size > 0);
  if (history.size) fill(byId("erased"));
  showPerson();
}

function reload(done) {
  return loading("the picks", load, done);
}

export const open = () => reload();

finder({
  form: byId("rate-search"),
  list: byId("rate-found"),
  more: byId("rate-more"),
  size: RESULTS,
  filter: (text) => (text ? {} : null),
  show(results) {
    found = results;
    redraw();
  },
});

who.watch({
  left() {
    if (who.currentName() === view?.name) return;
    nextTurn();
    recent = RECENT;
    showNobody("Loading…");
  },
  arrived: reload,
});

byId("erase").onclick = () => {
  const { name } = view;
  if (!confirm(`Erase everything that “${name}” has done? This cannot be undone.`)) return;
  outbox.withdraw(name);
  saving(`erasing “${name}”`, async () => {
    const erased = await person.erase(name);
    const outcome = erased ? `${count(erased, "reaction or event", "reactions and events")} of “${name}” ${erased === 1 ? "was" : "were"} erased.`
      : `No reaction or event was erased, since none is stored under “${name}”. Check its spelling and its capitals.`;
    if (view?.name === name) byId("erased").textContent = outcome;
    return outcome;
  }, reload);
};
byId("unskip").onclick = () => {
  person.unskip(view.name);
  reload();
};
byId("history-more").onclick = () => {
  recent += 4 * RECENT;
  redraw();
};

fill(byId("nothing-to-pick"), ...noItems());
outbox.resume({ redraw, reload });
