// A basket to try picks with. It goes along with each request, and the server stores none of it.

import { button, element, note } from "./elements.js";
import { tabMemory } from "./memory.js";
import { nameOf } from "./words.js";

const entries = () => tabMemory.get("basket") ?? [];

export const items = () => entries().map(({ item }) => item);
export const has = (item) => items().map(String).includes(String(item));
export const empty = () => tabMemory.set("basket", undefined);

export function toggle({ item, title }) {
  const others = entries().filter((entry) => String(entry.item) !== String(item));
  tabMemory.set("basket", has(item) ? others : [...others, { item, title }]);
}

export function contents(changed) {
  if (!entries().length) return [];
  const after = (change) => () => {
    change();
    changed();
  };
  return [
    element("div", { class: "apart" }, element("h3", {}, "With this basket"), button("Empty it", after(empty), { class: "quiet" })),
    element("div", { class: "chips" }, ...entries().map((entry) =>
      button(`${nameOf(entry)} ×`, after(() => toggle(entry)), { "aria-label": `Take out: ${nameOf(entry)}`, dir: "auto" }))),
    note("The basket changes these picks, and is not stored."),
  ];
}
