// What different visitors were shown lately.

import { element, heading, note } from "./elements.js";
import { named, slotName } from "./page_parts.js";
import { count, percent, short } from "./words.js";

const MOST_FIELDS = 4, MOST_SLOTS = 4;

function label({ value, low, high }) {
  if (value !== null) return String(value);
  const [from, to] = [low, high].map((end) => end.toLocaleString("en", { maximumFractionDigits: 3, useGrouping: false }));
  return from === to ? from : `${from} to ${to}`;
}

// The fields that move clicks most come first, and then single people.
export function visitors({ pages, segments }, found) {
  if (!segments.length) return [];
  const fields = [...new Set(segments.map(({ field }) => field))].filter((field) => field !== null);
  const effect = (field) => (Object.hasOwn(found.fields, field) ? found.fields[field] : 0);
  fields.sort((one, other) => effect(other) - effect(one));
  const card = (segment) => element("li", {},
    element("strong", { dir: "auto" }, label(segment)),
    note(`${count(segment.pages, "view")}, ${short(100 * segment.clicks / segment.pages)} clicks per 100`),
    element("ol", {}, ...segment.usual.slice(0, MOST_SLOTS).map((shown) => element("li", {},
      element("span", { class: "slot" }, slotName(shown.slot)), named(shown, found), element("span", { class: "note" }, percent(shown.share))))));
  return [
    heading("What different visitors are shown"),
    note(`These groups come from the last ${count(pages, "view")} outside the control group. `,
      "Each has its usual item in each slot, and how often that stood there in the group's last 50 views."),
    ...[...fields.slice(0, MOST_FIELDS), null].flatMap((field) => {
      const own = segments.filter((segment) => segment.field === field);
      return own.length ? [element("h3", {}, field === null ? "The most frequent people" : `By ${field}`), element("ul", { class: "segments" }, ...own.map(card))] : [];
    }),
  ];
}
