// Mending earlier work: finding an answer to change it, and renaming or merging a class.

import { inBrief, labelsOf } from "./card.js";
import { byId, element, note } from "./elements.js";
import { ask } from "./requests.js";

let openRow = null;

export function setUpHistory({ open, rename }) {
  openRow = open;
  byId("history").ontoggle = byId("answer-search").oninput = showAnswers;
  byId("rename").onsubmit = async (event) => {
    event.preventDefault();
    const [old, name] = [byId("old-name").value, byId("new-name").value.trim()];
    const isTaken = [...byId("old-name").options].some(({ value }) => value === name);
    if (!old || !name || name === old) return;
    if (isTaken && !confirm(`Merge ${old} into ${name}?`)) return;
    await rename(old, name);
    byId("new-name").value = "";
  };
}

export async function showAnswers() {
  if (!byId("history").open) return;
  const wanted = byId("answer-search").value;
  const cards = await ask(`answers?${new URLSearchParams({ holding: wanted })}`).catch(() => null);
  if (!cards || wanted !== byId("answer-search").value) return;
  const items = cards.map((card) =>
    element(
      "li",
      { className: "doubt" },
      element("p", { dir: "auto" }, card.image ? card.id : inBrief(card)),
      note(`Row ${card.id}, labelled ${labelsOf(card)}.`),
      element("div", { className: "buttons" }, element("button", { onclick: () => openRow(card) }, "Change")),
    ));
  byId("answers").replaceChildren(...(items.length ? items : [element("li", { className: "note" }, "None.")]));
}

export function showClassNames(names) {
  const list = byId("old-name");
  if (JSON.stringify(names) === JSON.stringify([...list.options].map(({ value }) => value))) return;
  list.replaceChildren(...names.map((value) => element("option", { value }, value)));
}
