// A row, as a person sees it.

import { byId, count, element, note, pairs } from "./elements.js";
import { addressOf } from "./requests.js";

const isProse = (text) => text.length > 40 || text.split(" ").length > 3;

// Resolves once the image can be seen, or to a note on why it cannot.
export async function picture(card) {
  try {
    const image = element("img", { alt: card.id, src: await addressOf(`images/${card.row}`) });
    await image.decode();
    URL.revokeObjectURL(image.src);
    return image;
  } catch (error) {
    return note(`The image cannot be shown: ${error.message}`);
  }
}

export async function showCard(card) {
  const parts = card ? await partsOf(card) : [element("p", { className: "text" }, "Every row has a label.")];
  byId("card").replaceChildren(...parts);
  byId("card").scrollTop = 0;
}

async function partsOf(card) {
  const heading = note(`Row ${card.id}${card.label === null ? "" : `, now labelled ${card.label}`}`);
  if (card.image) return [heading, await picture(card)];
  const texts = card.cells.filter(([, text]) => isProse(text) || card.cells.length === 1);
  const others = card.cells.filter((cell) => !texts.includes(cell));
  const paragraphs = texts.flatMap(([name, text]) => [
    texts.length > 1 ? note(name) : "",
    element("p", { className: text.length > 300 ? "text long" : "text", dir: "auto" }, text || "(blank)"),
  ]);
  const more = card.more_cells ? note(`and ${count(card.more_cells, "more column")}`) : "";
  return [heading, ...paragraphs, element("dl", {}, ...pairs(others)), more];
}

export function inBrief(card) {
  const text = card.cells.map(([name, cell]) => (isProse(cell) || card.cells.length === 1 ? cell : `${name} ${cell}`)).join(" · ");
  return text.length > 160 ? `${text.slice(0, 160)}…` : text;
}
