// What a person has done, and changes to it.

import { browserMemory } from "./memory.js";
import { ask, Failure, path } from "./requests.js";

const MOST_SKIPS = 1_000;

export const randomText = () => crypto.getRandomValues(new Uint32Array(2)).join("");
export const isUsable = (name) => !/^\.{0,2}$|\//.test(name);

function routeOf(name) {
  if (!isUsable(name)) throw new Failure("the person needs a name, without a slash", 400);
  return path`people/${name}`;
}

export const skipsOf = (name) => browserMemory.get(`skips of ${name}`) ?? [];
export const skip = (name, item) =>
  browserMemory.set(`skips of ${name}`, [...new Set([...skipsOf(name), item])].slice(-MOST_SKIPS));
export const unskip = (name) => browserMemory.set(`skips of ${name}`, undefined);

export async function picksFor(name, count, basket) {
  const exclude = skipsOf(name);
  try {
    return (await ask(`${routeOf(name)}/picks`, "POST", { count, reasons: 4, exclude, basket })).picks;
  } catch (failure) {
    if (failure.status !== 422 || !exclude.length) throw failure;
    unskip(name); // one of them has left the catalogue
    return picksFor(name, count, basket);
  }
}

async function everything(name, kind) {
  const rows = [];
  for (let after = 0; after !== undefined;) {
    const found = await ask(`${routeOf(name)}/${kind}?count=1000&after=${after}`);
    rows.push(...found[kind]);
    after = found.next ?? undefined;
  }
  return rows;
}

// For each item, by its id as text and the latest first: its rewards and its events.
export async function historyOf(name) {
  const rows = (await Promise.all([everything(name, "reactions"), everything(name, "events")])).flat();
  const history = new Map();
  for (const { item, title, reward, event } of rows.reverse().sort((a, b) => Date.parse(b.time) - Date.parse(a.time))) {
    if (!history.has(String(item))) history.set(String(item), { item, title, rewards: [], events: [] });
    if (event) history.get(String(item)).events.push(event);
    else history.get(String(item)).rewards.push(reward);
  }
  return history;
}

// A rating replaces the last one. An event is added, once for each `key`.
export const react = (name, item, { reward, event }, key) => (event
  ? ask(`${routeOf(name)}/events`, "POST", { item, event, key })
  : ask(routeOf(name) + path`/reactions/${item}`, "PUT", { reward }));

export const takeBack = (name, item) => ask(routeOf(name) + path`/reactions/${item}`, "DELETE");

export async function erase(name) {
  const { erased } = await ask(routeOf(name), "DELETE");
  unskip(name);
  return erased;
}
