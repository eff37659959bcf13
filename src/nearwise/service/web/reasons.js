// Why an item was picked, in a sentence.

import { element } from "./elements.js";
import { nameOf, short } from "./words.js";

const MOST_NAMED = 2;
const VERBS = new Map(Object.entries({
  like: "liked", dislike: "disliked", view: "viewed", click: "clicked", purchase: "bought", buy: "bought",
  order: "ordered", return: "returned", cart: "added to the cart", play: "played", watch: "watched", read: "read",
}));

function verb({ event, liked, reward }, { low, high }) {
  if (event) return VERBS.get(event) ?? `had the event “${event}” with`;
  return liked ? "liked" : reward < (low + high) / 2 ? "disliked" : "were lukewarm about";
}

export function why({ reasons }, { scale, inBasket }) {
  const raising = reasons.filter(({ effect }) => effect > 0);
  const named = (raising.length ? raising : reasons).slice(0, MOST_NAMED);
  const verbs = named.map((reason) => (inBasket.map(String).includes(String(reason.item)) ? "are about to buy" : verb(reason, scale)));
  return named.flatMap((reason, at) => [
    at ? " and " : raising.length ? "Because you " : "Picked although you ",
    verbs[at] === verbs[at - 1] ? "" : `${verbs[at]} `,
    element("em", {}, nameOf(reason)),
  ]);
}

export function forecast({ mean }, { kind, low, high }) {
  if (kind !== "ratings") return "";
  const decimals = Math.max(1 - Math.floor(Math.log10((high - low) / 2)), 0);
  return `You would probably rate it about ${short(Number(mean.toFixed(decimals)))}`;
}
