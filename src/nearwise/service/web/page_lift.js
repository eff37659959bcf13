// Whether the learned page beats the control: the verdict first, then the evidence.

import { bar } from "./charts.js";
import { element, figures, heading, note, paragraph } from "./elements.js";
import { capital, count, money, percent, short, signed } from "./words.js";

function verdict({ verdict: found, lift: { estimate } }, noun, [verb, more, less]) {
  const size = estimate === null ? "" : `${percent(Math.abs(estimate))} `;
  if (found === "better") return ["good", `The learned ${noun} ${verb} ${size}${more} than the control`];
  if (found === "worse") return ["bad", `The learned ${noun} ${verb} ${size}${less} than the control`];
  return ["", `It is too early to tell which ${noun} ${verb} ${more}`];
}

function certainty({ lift: { low, high }, summary }) {
  if (high !== null && low > -1) return `The lift is between ${signed(low)} and ${signed(high)}, with 95% certainty.`;
  if (high !== null) return `The lift is at most ${signed(high)}, with 95% certainty.`;
  return low > -1 ? `The lift is at least ${signed(low)}, with 95% certainty.` : capital(summary.replace(/^.*: /, ""));
}

// `describe` puts a group's mean in words.
function comparison(found, groups, noun, words, describe, explanation) {
  const [tone, answer] = verdict(found, noun, words), top = Math.max(...Object.values(found.means)) || 1;
  const row = (group) => element("li", { class: group.group },
    element("div", { class: "apart" }, element("strong", {}, `${capital(group.group)} ${noun}`),
      element("span", { class: "note" }, found.means[group.group] === null ? "no views yet" : describe(found.means[group.group], group))),
    bar((found.means[group.group] ?? 0) / top));
  return element("div", { class: "columns even" },
    element("div", {}, element("h2", { class: `answer ${tone}` }, answer), paragraph(certainty(found)), note(explanation)),
    element("ul", { class: "groups" }, ...groups.map(row)));
}

function inMoney({ value, groups }, noun) {
  const { people } = groups.find(({ group }) => group === "learned"), gain = (value.means.learned - value.means.control) * people;
  const sum = value.verdict === "no conclusion" ? ""
    : `So far that is about ${money(Math.abs(gain))} ${gain < 0 ? "less" : "more"} than those people would have spent with the control. `;
  return comparison(value, groups, noun, ["earns", "more", "less"],
    (mean, group) => `${money(mean)} per person, over ${count(group.people, "person", "people")}`,
    `${sum}All that a person spends after their visit counts.`);
}

// What the page aims for comes first.
export function lift(found, { control, parts, goal }) {
  const [noun, outcomes, example] = parts ? ["variant", "conversions", '"variant": {…}'] : ["page", "clicks", '"items": […]'];
  if (!found || !control) {
    return [
      heading(`This ${parts ? "test" : "page"} has no control group`),
      note(`So its lift, the gain over a fixed ${noun} of your own, is not measured. To measure it, add this to the page with PUT: `,
        element("code", {}, `{"control": {${example}, "share": 0.1}}`)),
    ];
  }
  const inClicks = comparison(found, found.groups, noun, ["gets", `more ${outcomes}`, `fewer ${outcomes}`],
    (mean, group) => `${short(100 * mean)} ${outcomes} per 100 views, over ${count(group.pages, "view")}`,
    `The control is your fixed ${noun}, which ${percent(control.share)} of visitors get. The lift is the gain over it.`);
  if (goal === "value") return [inMoney(found, noun), inClicks];
  return [inClicks, Object.values(found.value.means).some(Boolean) && inMoney(found, noun)];
}

export function earnings({ value, lifetime }, { goal, parts }) {
  if (!lifetime.pages || (!value && goal !== "value")) return [];
  const perClick = lifetime.clicks ? [[parts ? "Per conversion" : "Per click", money(value / lifetime.clicks)]] : [];
  return [
    heading("Earnings"),
    figures(["In all", money(value)], ["Per 1,000 views", money(1000 * value / lifetime.pages)], ...perClick),
    note("The sales that were credited to it, less refunds, in the currency that your site reports."),
  ];
}
