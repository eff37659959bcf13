// An item's name, which leads to the item on the screen for items.

import { element } from "./elements.js";
import { nameOf } from "./words.js";

export const itemLink = (entry) => element("a",
  { class: "title", href: `#items/${encodeURIComponent(entry.item)}`, "data-key": entry.item, dir: "auto" },
  nameOf(entry));
