// What a page has learned: its best items in their slots, its clicks, and reasons for doubt.

import { band, bar, lineChart, timeLabel } from "./charts.js";
import { badge, element, heading, note, paragraph } from "./elements.js";
import { itemLink } from "./item_link.js";
import { chance, count, listed, nameOf, percent, whole } from "./words.js";

const slotName = (slot) => (typeof slot === "number" ? `slot ${slot}` : slot);

// An id that merely matches one of the catalogue's may stand for something else.
const named = (entry, { titles }) =>
  (titles === "catalog" ? itemLink(entry) : element("span", { class: "title" }, String(entry.item)));

export function warnings(found) {
  const { lifetime, waiting, separable, too_few_clicks: isEarly, unlinked_slots: unlinked } = found;
  if (!lifetime.pages) return waiting ? [] : ["This page has not been served yet. Its numbers appear once your site asks for it."];
  return [
    !lifetime.clicks && "No click has been reported. If visitors do click, check that your site reports it.",
    !separable && "No item has changed slot yet, so a good item cannot be told from a good slot.",
    separable && isEarly && "There are too few clicks to choose a page, so the one below is only a guess.",
    separable && unlinked.length > 0
      && `No item has moved between ${listed(unlinked.map((slot) => `slot ${slot}`))} and the rest, so they cannot be compared. Trust only the bands.`,
  ].filter(Boolean);
}

// `control` has the control page's items with their titles, in the order of the slots.
export function bestPage(found, definition, control) {
  const isKnown = found.lifetime.pages > 0 && found.best_slots.length > 0;
  const slots = definition.slots.map((slot, at) => {
    const attention = isKnown && found.slots.find((one) => one.slot === slot)?.estimate;
    return element("li", {},
      element("span", { class: "slot" }, slotName(slot)),
      element("div", {},
        isKnown ? named(found.best_slots[at], found) : note("Not known yet"),
        control[at] && note(`Control: ${nameOf(control[at])}`)),
      isKnown && element("div", { class: "attention" }, note(`${percent(attention)} attention`), bar(attention)));
  });
  const isPersonal = found.follows_people || Object.keys(found.fields).length > 0;
  return [
    heading("The best page so far"),
    isKnown && !found.too_few_clicks
      && paragraph(`The chance is ${chance(found.best_page_confidence)} that it gets nearly all (95%) of the clicks that the best possible page would.`),
    element("ol", { class: "slots" }, ...slots),
    isKnown && note("Attention is how often a slot is looked at, next to the best slot. Visitors also get other pages, so that learning goes on",
      isPersonal ? ", and those whom your site describes get pages of their own." : "."),
  ];
}

function rateChart(rates) {
  const counted = rates.filter(({ impressions }) => impressions);
  if (counted.length < 2) return note("The chart appears once pages from more than one moment have been counted.");
  const span = Date.parse(counted.at(-1).time) - Date.parse(counted[0].time);
  const points = counted.map(({ time, clicks, impressions }) =>
    ({ time: Date.parse(time), value: clicks / impressions, label: timeLabel(time, span) }));
  return lineChart(`The click rate went from ${percent(points[0].value)} to ${percent(points.at(-1).value)}`, points, percent);
}

export function clicks({ lifetime, waiting, rates }, { half_life: halfLife }) {
  const are = waiting === 1 ? "is" : "are";
  return [
    heading(lifetime.pages ? `${count(lifetime.clicks, "click")} in ${count(lifetime.impressions, "impression")}` : "Nothing has been counted yet"),
    lifetime.pages > 0 && note(`Over all ${count(lifetime.pages, "view")} of this page. An impression is one item shown in one slot.`,
      halfLife && ` In choosing the best page, a click counts half after ${whole(halfLife)} more views.`),
    waiting > 0 && paragraph(`${count(waiting, "page")} ${are} about to be counted.`),
    element("h3", {}, "Click rate over time"),
    note("The share of impressions that were clicked."),
    rateChart(rates),
  ];
}

export function itemRows(found, most) {
  const rows = found.items.toSorted((one, other) => other.estimate - one.estimate).slice(0, most);
  const top = Math.max(...rows.map(({ high, estimate }) => Math.min(high, 2 * estimate))) || 1;
  return rows.map((row) => {
    const placed = found.best_slots.find(({ item }) => item === row.item);
    return element("li", {},
      element("div", {}, named(row, found), placed && badge(slotName(placed.slot))),
      band(row, top),
      note(element("strong", {}, percent(row.estimate)), ` ${percent(row.low)} to ${percent(row.high)}`));
  });
}
