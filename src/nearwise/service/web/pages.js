// The screen for pages: which one is watched, and keeping it up to date.

import { button, byId, element, fill, offer, paragraph } from "./elements.js";
import { browserMemory } from "./memory.js";
import { earnings, lift } from "./page_lift.js";
import { bestPage, clicks, itemRows, itemsExplained, warnings } from "./page_parts.js";
import { showRules } from "./page_rules.js";
import { choiceRows, winner } from "./page_variants.js";
import { visitors } from "./page_visitors.js";
import { loading, saving } from "./problems.js";
import { ask, path, turns } from "./requests.js";

export const REFRESH_MS = 3_000;
const FIRST_ITEMS = 12, FEWEST_FETCHED = 200, MOST_FETCHED = 10_000;
const nextTurn = turns();
let chosen, isInAddress, itemCount = FIRST_ITEMS;

// One page's numbers must never stand under another's name.
function choose(name) {
  if (name === chosen) return;
  [chosen, itemCount] = [name, FIRST_ITEMS];
  byId("watched").hidden = true;
  byId("page-unloaded").hidden = false;
  byId("page").value = name;
  fill(byId("no-such-page"));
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
  if (!isInAddress && !pages.includes(chosen)) choose(pages[0]);
  const name = byId("page").value = chosen, exists = pages.includes(name);
  byId("no-such-page").textContent = exists || !isInAddress ? "" : `There is no page called “${name}”.${pages.length ? " Choose one from the list." : ""}`;
  if (!exists) {
    byId("page-unloaded").hidden = byId("watched").hidden = true;
    return;
  }
  browserMemory.set("page", name);
  const route = path`pages/${name}`, fetched = Math.min(Math.max(itemCount + 1, FEWEST_FETCHED), MOST_FETCHED);
  const [definition, found, seen] = await Promise.all([ask(route), ask(`${route}/estimates?count=${fetched}`), ask(`${route}/visitors`)]);
  const compared = definition.control && await ask(`${route}/lift`);
  if (isLatest()) show(name, definition, found, compared, seen);
}

function show(name, definition, found, compared, seen) {
  const isTest = Boolean(definition.parts);
  byId("watched").hidden = false;
  byId("page-unloaded").hidden = true;
  fill(byId("lift"), ...lift(compared, definition));
  fill(byId("page-warnings"), ...warnings(found, definition).map((text) => element("p", { class: "warning" }, text)),
    found.titles === "guessed" && titleQuestion(name));
  fill(byId("best-page"), ...(isTest ? winner : bestPage)(found, definition));
  fill(byId("page-earnings"), ...earnings(found, definition));
  fill(byId("page-clicks"), ...clicks(found, definition));
  fill(byId("page-choices"), ...(isTest ? choiceRows(found, definition) : []));
  fill(byId("page-visitors"), ...visitors(seen, found));
  showRules(name, definition, refresh);
  byId("page-items-card").hidden = isTest || !(found.lifetime.pages && found.items.length);
  fill(byId("page-items-about"), ...itemsExplained(definition));
  fill(byId("page-items"), ...itemRows(found, itemCount));
  offer(byId("page-more"), found.items.length > itemCount, byId("page-items"));
}

export function refresh(done) {
  return loading("the page's numbers", load, done);
}

export function open(name) {
  isInAddress = Boolean(name);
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
