// The screen for the site as a whole: troubles, traffic, the catalogue and its refits.

import { byId, fill } from "./elements.js";
import { browserMemory } from "./memory.js";
import { loading } from "./problems.js";
import { ask, turns } from "./requests.js";
import * as parts from "./site_parts.js";

export const REFRESH_MS = 15_000;
const REFITS = 5;
const nextTurn = turns();

// Each loads alone, since the troubles matter most when the database cannot give the rest.
async function load() {
  const isLatest = nextTurn(), refits = ask(`refits?count=${REFITS}`);
  const traffic = ask(`traffic?hours=${byId("period").value}`), catalog = ask("catalog");
  const show = async (id, part, ...requests) => {
    const answers = await Promise.all(requests);
    if (isLatest()) fill(byId(id), ...part(...answers));
  };
  const health = Promise.allSettled([ask("troubles"), refits]).then(([troubles, past]) => {
    if (isLatest()) fill(byId("troubles"), ...parts.health(troubles.value?.troubles, past.value));
  });
  await Promise.all([
    health,
    show("traffic", parts.traffic, traffic),
    show("site-pages", parts.pages, traffic),
    show("catalog", parts.catalog, catalog, refits),
    show("refits", parts.refits, refits),
  ]);
}

export const refresh = () => loading("the site's numbers", load);
export const open = refresh;

byId("period").value = browserMemory.get("period") ?? byId("period").value;
byId("period").onchange = () => {
  browserMemory.set("period", byId("period").value);
  refresh();
};
