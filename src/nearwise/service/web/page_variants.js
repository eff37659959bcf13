// A test of variants: its winner, how sure that is, and how each choice does.

import { band } from "./charts.js";
import { badge, element, heading, note, paragraph } from "./elements.js";
import { chance, money, percent } from "./words.js";

const SURE = 0.95;

export function winner({ best_variant: best, best_page_confidence: sure, choices, lifetime }, { parts, control, goal }) {
  if (!best || !lifetime.clicks) return [heading("There is no winner yet"), note("A leader appears once conversions have been reported.")];
  const chanceOf = (part) => choices.find((one) => one.part === part && one.choice === best[part]).chance_of_best;
  const isAhead = Object.keys(parts).every((part) => chanceOf(part) >= SURE);
  const answer = isAhead ? "This variant wins" : sure >= SURE ? "This variant is as good as any" : "This variant leads, but it is too early to call";
  return [
    element("h2", { class: `answer ${isAhead || sure >= SURE ? "good" : ""}` }, answer),
    paragraph(`The chance is ${chance(sure)} that it gets nearly all (95%) of the ${goal === "value" ? "money" : "conversions"} that the best variant would.`),
    element("ol", { class: "slots" }, ...Object.keys(parts).map((part) => element("li", {},
      element("span", { class: "slot" }, part),
      element("div", {}, element("span", { class: "title", dir: "auto" }, String(best[part])), control && note(`Control: ${control.variant[part]}`)),
      note(`${chance(chanceOf(part))} sure`)))),
  ];
}

export function choiceRows({ choices, best_variant: best, lifetime }, { parts, goal }) {
  if (!lifetime.clicks) return [];
  const format = goal === "value" ? money : percent;
  const top = Math.max(...choices.map(({ high, estimate }) => Math.min(high, 2 * estimate))) || 1;
  const row = (one) => element("li", {},
    element("div", {}, element("span", { class: "title", dir: "auto" }, String(one.choice)), best[one.part] === one.choice && badge("Leads"),
      note(`Chance that it is the best: ${chance(one.chance_of_best)}`)),
    band(one, top),
    note(element("strong", {}, format(one.estimate)), ` ${format(one.low)} to ${format(one.high)}`));
  return [
    heading("How each choice does"),
    note(`${goal === "value" ? "What a visit earns" : "The share of visits that convert"}, with the best choice for every other part. `,
      "The band is where the true figure lies, with 95% certainty."),
    ...Object.keys(parts).flatMap((part) => [
      element("h3", {}, part),
      element("ol", { class: "rows intervals" },
        ...choices.filter((one) => one.part === part).toSorted((one, other) => other.estimate - one.estimate).map(row)),
    ]),
  ];
}
