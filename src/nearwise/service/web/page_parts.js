// What a page has learned: its best items in their slots, its clicks, and reasons for doubt.

import { band, bar, lineChart, timeLabel } from "./charts.js";
import { badge, element, heading, note, paragraph } from "./elements.js";
import { itemLink } from "./item_link.js";
import { capital, chance, count, listed, money, nameOf, percent, whole } from "./words.js";

export const slotName = (slot) => (typeof slot === "number" ? `slot ${slot}` : slot);

// An id that merely matches one of the catalogue's may stand for something else.
export const named = (entry, { titles }) =>
  (titles === "catalog" ? itemLink(entry) : element("span", { class: "title" }, String(entry.item)));

const slotsNamed = (slots) => listed(slots.map((slot) => `slot ${slot}`));
const at = (rows, slot) => rows.find((one) => one.slot === slot);

// These hold from the first visit on.
function shortages({ empty_slots: empty, control_slots: control, control_left_out: leftOut }, definition) {
  const unfilled = definition.control?.items ? definition.slots.filter((slot) => !at(control, slot)) : [];
  const cause = definition.rules ? "retired or barred by a rule" : "retired";
  return [
    empty.length > 0 && `Too few items are on offer${definition.rules ? " within the rules" : ""}, so ${slotsNamed(empty)} cannot be filled. `
      + `Add items, or bring back retired ones${definition.rules ? ", or loosen a rule" : ""}.`,
    leftOut.length > 0 && `The control is served without ${listed(leftOut.map(nameOf))}, which ${leftOut.length > 1 ? "are" : "is"} ${cause}. Its later items move up.`,
    unfilled.length > 0 && `The control has no item for ${slotsNamed(unfilled)}, which flatters the lift. Give it spare items with PUT.`,
  ].filter(Boolean);
}

export function warnings(found, definition) {
  const { lifetime, waiting, separable, too_few_clicks: isEarly, unlinked_slots: unlinked } = found;
  const short = shortages(found, definition), hasChoice = !definition.parts && !found.empty_slots.length;
  if (!lifetime.pages) return waiting ? short : [...short, "This page has not been served yet. Its numbers appear once your site asks for it."];
  return [
    ...short,
    !lifetime.clicks && (definition.parts ? "No conversion has been reported. If visitors do convert, check that your site reports it."
      : "No click has been reported. If visitors do click, check that your site reports it."),
    lifetime.clicks > 0 && definition.goal === "value" && !found.value && "The goal is money, but no amount has been reported. Check that your site sends values.",
    hasChoice && !separable && "No item has changed slot yet, so a good item cannot be told from a good slot.",
    hasChoice && separable && isEarly && "There are too few clicks to choose a page, so the one below is only a guess.",
    hasChoice && separable && unlinked.length > 0
      && `No item has moved between ${slotsNamed(unlinked)} and the rest, so they cannot be compared. Trust only the bands.`,
  ].filter(Boolean);
}

export function bestPage(found, definition) {
  const isKnown = found.lifetime.pages > 0 && found.separable;
  const slots = definition.slots.map((slot) => {
    const best = at(found.best_slots, slot), control = at(found.control_slots, slot);
    const attention = isKnown && !best?.pinned && at(found.slots, slot)?.estimate;
    const isShown = best && (isKnown || best.pinned || found.empty_slots.length > 0);
    return element("li", {},
      element("span", { class: "slot" }, slotName(slot)),
      element("div", {},
        isShown ? named(best, found) : note(found.empty_slots.includes(slot) ? "Empty" : "Not known yet"),
        best?.pinned && badge("Pinned"),
        definition.control && note(`Control: ${control ? nameOf(found.titles === "catalog" ? control : { item: control.item }) : "empty"}`)),
      attention > 0 && element("div", { class: "attention" }, note(`${percent(attention)} attention`), bar(attention)));
  });
  const isPersonal = found.follows_people || Object.keys(found.fields).length > 0;
  const hasPins = found.best_slots.some(({ pinned }) => pinned), isLimited = hasPins || definition.rules;
  return [
    heading("The best page so far"),
    isKnown && !found.too_few_clicks && paragraph(`The chance is ${chance(found.best_page_confidence)} that it gets nearly all (95%) of the `,
      `${definition.goal === "value" ? "money" : "clicks"} that the best possible page would${isLimited ? ` with the same ${hasPins ? "pins" : "rules"}` : ""}.`),
    element("ol", { class: "slots" }, ...slots),
    hasPins && note("Your site pinned a slot in most of the latest visits, so the other items are chosen around it."),
    isKnown && note("Attention is how often a slot is looked at, next to the best slot. Visitors also get other pages, so that learning goes on",
      isPersonal ? ", and those whom your site describes get pages of their own." : "."),
  ];
}

function rateChart(rates, outcome) {
  const counted = rates.filter(({ impressions }) => impressions);
  if (counted.length < 2) return note("The chart appears once pages from more than one moment have been counted.");
  const span = Date.parse(counted.at(-1).time) - Date.parse(counted[0].time);
  const points = counted.map(({ time, clicks, impressions }) =>
    ({ time: Date.parse(time), value: clicks / impressions, label: timeLabel(time, span) }));
  return lineChart(`The ${outcome} rate went from ${percent(points[0].value)} to ${percent(points.at(-1).value)}`, points, percent);
}

export function clicks({ lifetime, waiting, rates }, { half_life: halfLife, parts }) {
  const are = waiting === 1 ? "is" : "are", [outcome, trial] = parts ? ["conversion", "visit"] : ["click", "impression"];
  return [
    heading(lifetime.pages ? `${count(lifetime.clicks, outcome)} in ${count(lifetime.impressions, trial)}` : "Nothing has been counted yet"),
    lifetime.pages > 0 && note(parts ? "A person who returns counts once." : `Over all ${count(lifetime.pages, "view")} of this page. An impression is one item shown in one slot.`,
      halfLife && ` In choosing the best, a ${outcome} counts half after ${whole(halfLife)} more views.`),
    waiting > 0 && paragraph(`${count(waiting, "page")} ${are} about to be counted.`),
    element("h3", {}, `${capital(outcome)} rate over time`),
    note(`The share of ${trial}s with a ${outcome}.`),
    rateChart(rates, outcome),
  ];
}

export function itemsExplained({ goal }) {
  const [title, measure] = goal === "value" ? ["What each item earns", "What 100 views would bring in"] : ["How attractive each item is", "The chance of a click"];
  return [heading(title), note(`${measure} if the item stood in the best slot. The band is where the true figure lies, with 95% certainty. `,
    "The best page prefers items that are surely good to those that only may be.")];
}

export function itemRows(found, most) {
  const rows = found.items.map((row) => ({ ...row, ...row.value })).sort((one, other) => other.estimate - one.estimate).slice(0, most);
  const top = Math.max(...rows.map(({ high, estimate }) => Math.min(high, 2 * estimate))) || 1;
  return rows.map((row) => {
    const placed = found.best_slots.find(({ item }) => item === row.item), format = row.value ? (each) => money(100 * each) : percent;
    return element("li", {},
      element("div", {}, named(row, found), placed && badge(slotName(placed.slot))),
      band(row, top),
      note(element("strong", {}, format(row.estimate)), ` ${format(row.low)} to ${format(row.high)}`));
  });
}
