// Whether the learned page beats the control: the verdict first, then the evidence.

import { bar } from "./charts.js";
import { element, heading, note, paragraph } from "./elements.js";
import { count, percent, short, signed } from "./words.js";

const GROUPS = { learned: "Learned page", control: "Control page" };

function verdict({ verdict: found, lift: { estimate } }) {
  const size = estimate === null ? "" : `${percent(Math.abs(estimate))} `;
  if (found === "better") return ["good", `The learned page gets ${size}more clicks than the control`];
  if (found === "worse") return ["bad", `The learned page gets ${size}fewer clicks than the control`];
  return ["", "It is too early to tell which page is better"];
}

function certainty({ lift: { low, high }, summary }) {
  if (high === null) return low > -1 ? `The lift is at least ${signed(low)}, with 95% certainty.` : summary.replace(/^.*: a/, "A");
  return `The lift is between ${signed(low)} and ${signed(high)}, with 95% certainty.`;
}

export function lift(found, { control }) {
  if (!found || !control) {
    return [
      heading("This page has no control group"),
      note("So its lift, the gain in clicks over a fixed page of your own, is not measured. To measure it, add this to the page with PUT: ",
        element("code", {}, '{"control": {"items": […], "share": 0.1}}')),
    ];
  }
  const [tone, answer] = verdict(found), top = Math.max(...found.groups.map(({ rate }) => rate ?? 0)) || 1;
  const group = ({ group: name, rate, pages }) => element("li", { class: name },
    element("div", { class: "apart" }, element("strong", {}, GROUPS[name]),
      element("span", { class: "note" }, rate === null ? "no views yet" : `${short(100 * rate)} clicks per 100 views, over ${count(pages, "view")}`)),
    bar((rate ?? 0) / top));
  return [element("div", { class: "columns even" },
    element("div", {},
      element("h2", { class: `answer ${tone}` }, answer),
      paragraph(certainty(found)),
      Object.values(found.value.means).some(Boolean) && paragraph(`In money for each person: ${found.value.summary}`),
      note(`The control is your fixed page, which ${percent(control.share)} of visitors get. The lift is the gain in clicks over it.`)),
    element("ul", { class: "groups" }, ...found.groups.map(group)))];
}
