// Shows the screen that the address names, as in #pages/home, and keeps it up to date.

import { byId } from "./elements.js";
import * as items from "./items.js";
import * as pages from "./pages.js";
import * as picks from "./picks.js";
import "./presses.js";
import { forgetFailedLoads } from "./problems.js";
import { ask, turns } from "./requests.js";
import * as site from "./site.js";
import { isAskingForToken, whenSignedIn } from "./token.js";

// Each has open(subject), and one with REFRESH_MS has refresh().
const SCREENS = new Map(Object.entries({ picks, items, pages, site }));
const nextVisit = turns();
let shown;

function place() {
  const [name, subject = ""] = location.hash.slice(1).split("/");
  try {
    if (SCREENS.has(name)) return [name, decodeURIComponent(subject)];
  } catch {
    return [name, ""];
  }
  return ["picks", ""];
}

async function visit() {
  const [name, subject] = place(), screen = SCREENS.get(name), isCurrent = nextVisit();
  for (const other of SCREENS.keys()) {
    const link = document.querySelector(`nav a[href="#${other}"]`);
    byId(`${other}-screen`).hidden = other !== name;
    link.ariaCurrent = other === name ? "page" : null;
    if (other === name) document.title = `${link.textContent} · nearwise`;
  }
  if (shown && shown !== name) byId(`${name}-screen`).querySelector("h1").focus();
  shown = name;
  forgetFailedLoads();
  await screen.open(subject);
  while (screen.REFRESH_MS) {
    await new Promise((resolve) => setTimeout(resolve, screen.REFRESH_MS));
    if (!isCurrent()) return;
    if (!document.hidden && !isAskingForToken()) await screen.refresh();
  }
}

addEventListener("hashchange", visit);
whenSignedIn(visit);
visit();
ask("service").then(({ demo }) => { byId("demo").hidden = !demo; }, () => {}); // a screen reports the same failure
