// The screen for pages: which one is watched, and keeping it up to date.

import { button, byId, element, fill, offer, paragraph } from "./elements.js";
import { browserMemory } from "./memory.js";
import { lift } from "./page_lift.js";
import { bestPage, clicks, itemRows, warnings } from "./page_parts.js";
import { loading, saving } from "./problems.js";
import { ask, path, turns, unless } from "./requests.js";

export const REFRESH_MS = 3_000;
const FIRST_ITEMS = 12, FEWEST_FETCHED = 200, MOST_FETCHED = 10_000;
const nextTurn = turns();
let chosen, itemCount = FIRST_ITEMS;

// One page's numbers must never stand under another's name.
function choose(name) {
  if (name === chosen) return;
  [chosen, itemCount] = [name, FIRST_ITEMS];
  byId("watched").hidden = true;
  byId("page-unloaded").hidden = false;
  byId("page").value = name;
  browserMemory.set("page", name);
}

function controlItems({ control, slots }, found) {
  return Promise.all((control?.items ?? []).slice(0, slots.length).map(async (item) => {
    if (found.titles !== "catalog") return { item };
    const known = found.items.find((one) => String(one.item) === String(item));
    return known ?? await ask(path`items/${item}`).catch(unless(404)) ?? { item };
  }));
}

function titleQuestion(name) {
  const answer = (label, isInCatalog) => button(label, () =>
    saving("your answer", () => ask(path`pages/${name}`, "PUT", { in_catalog: isInCatalog }), refresh),
  { "data-key": `${label} ${name}` });
  return element("div", { class: "card apart" },
    paragraph("The catalogue has items with the same ids as this page's. Are they the same items?"),
    element("div", { class: "controls" }, answer("Yes, show their titles", true), answer("No, the page has its own", false)));
}

async function load() {
  const isLatest = nextTurn(), { pages } = await ask("pages");
  if (!isLatest()) return;
  fill(byId("page"), ...pages.map((name) => new Option(name, name)));
  byId("no-pages").hidden = pages.length > 0;
  byId("page-choice").hidden = !pages.length;
  choose(pages.includes(chosen) ? chosen : pages[0]);
  if (!pages.length) {
    byId("page-unloaded").hidden = true;
    return;
  }
  const name = byId("page").value = chosen, route = path`pages/${name}`;
  const fetched = Math.min(Math.max(itemCount + 1, FEWEST_FETCHED), MOST_FETCHED);
  const [definition, found] = await Promise.all([ask(route), ask(`${route}/estimates?count=${fetched}`)]);
  const [compared, control] = await Promise.all([definition.control && ask(`${route}/lift`), controlItems(definition, found)]);
  if (!isLatest()) return;
  byId("watched").hidden = false;
  byId("page-unloaded").hidden = true;
  fill(byId("lift"), ...lift(compared, definition));
  fill(byId("page-warnings"), ...warnings(found).map((text) => element("p", { class: "warning" }, text)),
    found.titles === "guessed" && titleQuestion(name));
  fill(byId("best-page"), ...bestPage(found, definition, control));
  fill(byId("page-clicks"), ...clicks(found, definition));
  byId("page-items-card").hidden = !(found.lifetime.pages && found.items.length);
  fill(byId("page-items"), ...itemRows(found, itemCount));
  offer(byId("page-more"), found.items.length > itemCount, byId("page-items"));
}

export function refresh(done) {
  return loading("the page's numbers", load, done);
}

export function open(name) {
  choose(name || browserMemory.get("page"));
  return refresh();
}

byId("page").onchange = () => {
  location.hash = `pages/${encodeURIComponent(byId("page").value)}`;
};
byId("page-more").onclick = () => {
  itemCount *= 4;
  refresh();
};
