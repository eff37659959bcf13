// Watch a page: estimates with their intervals, and the click rate over time.

import { ask, byId, element, guarded, nameOf } from "./shared.js";

const REFRESH_MS = 3000;
const percent = (share) => `${Number((100 * share).toPrecision(2))}%`;
const whole = (count) => Math.round(count).toLocaleString();

function intervalRows(rows, label) {
  const top = Math.max(...rows.map((row) => Math.min(row.high, 2 * row.estimate)));
  const x = (value) => `${100 * Math.min(value / top, 1)}%`;
  return rows.map((row) => element("tr", {},
    element("th", { scope: "row" }, label(row)),
    element("td", {}, element("svg", { height: 16, "aria-hidden": true },
      element("line", { class: "axis", x2: "100%", y1: 8, y2: 8 }),
      element("line", { class: "span", x1: x(row.low), x2: x(row.high), y1: 8, y2: 8 }),
      element("circle", { class: "point", cx: x(row.estimate), cy: 8, r: 4 }))),
    element("td", {}, `${percent(row.estimate)} (${percent(row.low).slice(0, -1)}–${percent(row.high)})`)));
}

function rateChart(rates) {
  if (!rates.length) return element("p", { class: "note" }, "No served page has finished its wait.");
  const times = rates.map((rate) => Date.parse(rate.time));
  const shares = rates.map((rate) => rate.clicks / rate.impressions);
  const top = 1.15 * Math.max(...shares) || 1, span = times.at(-1) - times[0] || 1;
  const x = (at) => `${12 + 86 * (times[at] - times[0]) / span}%`;
  const y = (share) => 130 - 120 * share / top;
  const clock = (time) => new Date(time)[span > 4e7 ? "toLocaleString" : "toLocaleTimeString"]();
  const label = `Click rate from ${percent(shares[0])} to ${percent(shares.at(-1))}`;
  return element("svg", { height: 152, role: "img", "aria-label": label },
    ...[0, top / 2, top].flatMap((share) => [
      element("line", { class: "axis", x1: "12%", x2: "98%", y1: y(share), y2: y(share) }),
      element("text", { y: y(share) + 4 }, percent(share))]),
    ...shares.slice(1).map((share, at) =>
      element("line", { class: "trend", x1: x(at), x2: x(at + 1), y1: y(shares[at]), y2: y(share) })),
    ...shares.map((share, at) => element("circle", { class: "point", cx: x(at), cy: y(share), r: 2.5 })),
    element("text", { x: "12%", y: 148 }, clock(times[0])),
    element("text", { x: "98%", y: 148, "text-anchor": "end" }, clock(times.at(-1))));
}

async function showPage() {
  const { pages } = await ask("pages"), menu = byId("page");
  if (JSON.stringify(pages) !== JSON.stringify([...menu.options].map((option) => option.value))) {
    const chosen = menu.value;
    menu.replaceChildren(...pages.map((name) => new Option(name, name, false, name === chosen)));
  }
  byId("no-pages").hidden = pages.length > 0;
  byId("watched").hidden = !pages.length;
  if (!pages.length) return;
  const name = menu.value, found = await ask(`pages/${encodeURIComponent(name)}/estimates?count=12`);
  if (name !== menu.value) return;
  byId("totals").textContent = `${whole(found.clicks)} clicks in ${whole(found.impressions)} impressions.`
    + (found.separable ? "" : " No item has changed slot yet, so items cannot be told from slots.");
  byId("rate").replaceChildren(rateChart(found.rates));
  byId("slots").replaceChildren(...intervalRows(found.slots, (row) => String(row.slot)));
  byId("items").replaceChildren(...intervalRows(found.items, nameOf));
}

async function keepShowing() {
  if (!document.hidden) await guarded(showPage)();
  setTimeout(keepShowing, REFRESH_MS);
}

byId("page").onchange = guarded(showPage);
keepShowing();
