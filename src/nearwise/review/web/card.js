// A row, as a person sees it.

import { byId, count, element, note, pairs } from "./elements.js";
import { addressOf } from "./requests.js";

// Prose is read first and in large type. The other cells make a list.
function split({ cells }) {
  const isProse = ([, text]) => cells.length === 1 || text.length > 40 || text.split(" ").length > 3;
  return { texts: cells.filter(isProse), others: cells.filter((cell) => !isProse(cell)) };
}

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
  const remark = card.stray ? ". It may be of a class that has no name yet." : "";
  const heading = note(`Row ${card.id}${card.label === null ? remark : `, now labelled ${labelsOf(card)}`}`);
  if (card.image) return [heading, await picture(card)];
  const { texts, others } = split(card);
  const paragraphs = texts.flatMap(([name, text]) => [
    texts.length > 1 ? note(name) : "",
    element("p", { className: text.length > 300 ? "text long" : "text", dir: "auto" }, text || "(blank)"),
  ]);
  const more = card.more_cells ? note(`and ${count(card.more_cells, "more column")}`) : "";
  return [heading, ...paragraphs, element("dl", {}, ...pairs(others)), more];
}

export const labelsOf = ({ labels }) => labels.join(", ") || "with nothing";

export function inBrief(card) {
  const { texts, others } = split(card);
  const text = [...texts.map(([, cell]) => cell), ...others.map((pair) => pair.join(" "))].join(" · ");
  return text.length > 160 ? `${text.slice(0, 160)}…` : text;
}
