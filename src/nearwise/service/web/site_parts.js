// The cards of the screen for the site.

import { barChart, timeLabel } from "./charts.js";
import { element, figures, heading, note, paragraph } from "./elements.js";
import { ago, capital, count, duration, moment, percent, secondsSince, whole } from "./words.js";

const DAY = 86_400;
const OUTCOMES = {
  running: "is running",
  live: "went live",
  rejected: "was turned down",
  waiting: "had too little to learn from",
  failed: "failed",
  interrupted: "was interrupted",
  restored: "restored an earlier catalogue",
};
const compact = (number) => number.toLocaleString("en", { notation: "compact" });
const answer = (tone, text) => element("h2", { class: `answer ${tone}` }, text);
const isUnfinished = (refit) => ["failed", "interrupted"].includes(refit?.outcome);

// Either is undefined if it could not be loaded.
export function health(troubles, past) {
  const causes = Object.entries(troubles ?? {}).map(([job, cause]) => `${capital(job)} is failing. ${capital(cause)}`);
  const last = past?.refits[0];
  if (isUnfinished(last) && !troubles?.refitting) {
    causes.push(`The last refit did not finish. ${last.reason.replace(/\.?$/, ".")} ${past.every ? "It is tried again within five minutes." : "Run the same nearwise refit command again."}`);
  }
  if (causes.length) {
    return [
      answer("bad", `${count(causes.length, "thing needs", "things need")} attention`),
      element("ul", { class: "rows" }, ...causes.map((cause) => element("li", {}, cause))),
    ];
  }
  if (!troubles || !past) return [answer("bad", "The service is not answering")];
  return [answer("good", "Everything is working"), note("The service stores what it is sent, and none of its background work is failing.")];
}

export function traffic({ people, events, reactions, since, shortened, step, steps }) {
  const span = 1000 * step * steps.length, unit = duration(step).replace(/^1 /, "");
  const points = steps.map((one) => ({ value: one.events + one.reactions, label: timeLabel(one.time, span, step === DAY) }));
  return [
    heading("Traffic"),
    shortened && note(`Only the newest traffic is counted, which goes back to ${moment(since)}.`),
    figures(["People", whole(people)], ["Events", whole(events)], ["Ratings", whole(reactions)]),
    ...(events + reactions
      ? [note(`Events, such as views and purchases, and ratings per ${unit}.`), barChart(`Events and ratings per ${unit}`, points, compact)]
      : [note("Your site reported no rating in this period, and no event, such as a view or a purchase.")]),
  ];
}

export function pages({ pages: totals }) {
  if (!totals.length) return [heading("Pages"), note("There is no page yet. ", element("a", { href: "#pages" }, "See how to make one."))];
  const row = ({ page, pages: views, clicks, impressions }) => element("tr", {},
    element("th", { scope: "row" }, element("a", { href: `#pages/${encodeURIComponent(page)}` }, page)),
    ...[whole(views), whole(clicks), impressions ? percent(clicks / impressions) : "–"].map((text) => element("td", {}, text)));
  return [
    heading("Pages"),
    note("Since each was made. The rate is clicks per item shown."),
    element("table", {},
      element("tr", {}, ...["Page", "Views", "Clicks", "Rate"].map((name) => element("th", { scope: "col" }, name))),
      ...totals.map(row)),
  ];
}

export function catalog({ items, retired, source, users }, { built }) {
  if (!items) return [heading("Catalogue"), note("There is none yet. ", element("a", { href: "#items" }, "See how to add items."))];
  const origin = source === "items" ? "the titles and features of the items that you sent" : source;
  return [
    heading("Catalogue"),
    figures(["On offer", whole(items - retired)], ["Retired", whole(retired)], ...(built ? [["Built", ago(built)]] : [])),
    note(`It is what the service knows about your items. It was built from ${origin}`,
      users ? `, with ${count(users, "person", "people")}` : "", built && `, on ${moment(built)}`, "."),
  ];
}

export function refits({ refits: [last, ...earlier], every, next }) {
  const wait = next && -secondsSince(next);
  const schedule = every
    ? [`One runs every ${duration(every).replace(/^1 /, "")}, and the next is due ${wait > 60 ? `in ${duration(wait)}` : "now"}.`]
    : ["This server runs none by itself. To have one every day, start it with ", element("code", {}, "--refit 1d"), "."];
  const told = ({ started, outcome }) => element("li", { class: "note" }, `${moment(started)}: it ${OUTCOMES[outcome]}.`);
  return [
    heading("Refits"),
    paragraph(element("strong", {}, last ? `The last refit began ${ago(last.started)} and ${OUTCOMES[last.outcome]}.` : "There has been no refit yet.")),
    last && last.outcome !== "running" && !isUnfinished(last) && paragraph(last.reason),
    ...(last?.warnings ?? []).map((warning) => paragraph(element("strong", {}, "Warning: "), warning)),
    note("A refit rebuilds the catalogue from what people have done. ", ...schedule),
    earlier.length > 0 && element("ul", { class: "rows", "aria-label": "Earlier refits" }, ...earlier.map(told)),
  ];
}
