// The screen for items: a search, and one item with those that are like it.

import { badge, button, byId, element, fill, heading, note } from "./elements.js";
import { finder } from "./finder.js";
import { itemLink } from "./item_link.js";
import { noItems } from "./no_items.js";
import { loading, saving } from "./problems.js";
import { ask, path, turns, unless } from "./requests.js";
import { count, nameOf } from "./words.js";

const RESULTS = 12, SIMILAR = 8, TOGETHER = 5;
const KINDS = { "": ["item", "items"], false: ["item on offer", "items on offer"], true: ["retired item", "retired items"] };
const nextTurn = turns();
let chosen = "";

function row(entry) {
  const link = itemLink(entry);
  if (String(entry.item) === chosen) link.ariaCurrent = "true";
  if (entry.retired) link.append(badge("Retired"));
  return element("li", {}, link);
}

const refreshList = finder({
  form: byId("item-search"),
  list: byId("item-found"),
  more: byId("item-more"),
  size: RESULTS,
  filter: () => (byId("item-filter").value ? { retired: byId("item-filter").value } : {}),
  show({ text, items, total }) {
    const [one, many] = KINDS[byId("item-filter").value];
    const nothing = text ? `No ${one} has a title or an id like “${text}”` : `There are no ${many}`;
    byId("item-total").textContent = total ? count(total, one, many) + (text && ` for “${text}”`) : nothing;
    fill(byId("item-found"), ...items.map(row));
  },
});

function availability(found) {
  const route = path`items/${found.item}`, title = nameOf(found);
  const [label, what, change, meaning] = found.retired
    ? ["Bring back", `bringing back ${title}`, () => ask(route, "PUT", {}), "It is left out of all picks and pages."]
    : ["Retire", `retiring ${title}`, () => ask(route, "DELETE"), "It is on offer. Retiring takes it out of picks and pages, until you bring it back."];
  return element("div", { class: "apart availability" }, note(meaning), button(label, () => saving(what, change, reload)));
}

function described(found, similar, together) {
  const facts = [["id", found.item], ...Object.entries(found.features)];
  return [
    heading(nameOf(found), found.retired && badge("Retired")),
    element("dl", { class: "facts" }, ...facts.flatMap(([name, value]) =>
      [element("dt", {}, name), element("dd", { dir: "auto" }, [value].flat().join(", "))])),
    availability(found),
    ...(together?.items.length ? [
      element("h3", {}, "Bought together"),
      note("What people choose in the same basket or visit."),
      element("ol", { id: "together", class: "rows links" }, ...together.items.map(row)),
    ] : []),
    element("h3", {}, "Most like it"),
    similar?.items.length
      ? element("ol", { id: "similar", class: "rows links" }, ...similar.items.map(row))
      : note(similar ? "No other item is on offer." : "The catalogue does not have this item, so nothing is known to be like it."),
  ];
}

const showItem = (...parts) =>
  fill(byId("item"), chosen && element("a", { class: "back", href: "#items" }, "← All items"), ...parts);

async function loadItem() {
  const isLatest = nextTurn(), id = chosen;
  const [catalog, retired, found, similar, together] = await Promise.all([
    ask("catalog"),
    ask("items?retired=true&count=0"),
    id && ask(path`items/${id}`).catch(unless(404)),
    id && ask(path`items/${id}/similar?count=${SIMILAR}`).catch(unless(404)),
    id && ask(path`items/${id}/bought-together?count=${TOGETHER}`).catch(unless(404)),
  ]);
  if (!isLatest()) return;
  byId("browsing").hidden = !catalog.items && !retired.total;
  byId("no-items").hidden = !byId("browsing").hidden;
  if (found) showItem(...described(found, similar, together));
  else showItem(note(id ? `There is no item with the id “${id}”.` : "Choose an item to see its details and what is like it."));
}

function reload(done) {
  return Promise.all([refreshList(), loading("the item", loadItem, done)]);
}

export function open(item) {
  const isOther = item !== chosen;
  chosen = item;
  byId("browsing").classList.toggle("chosen", Boolean(item));
  if (isOther) showItem(note("Loading…")); // or its button would retire the item before
  if (isOther && item) byId("item").focus();
  return reload();
}

fill(byId("no-items"), ...noItems());
