// A page's rules in words, with a way to add and remove them.

import { button, byId, element, fill, note, paragraph } from "./elements.js";
import { saving } from "./problems.js";
import { ask, Failure, path } from "./requests.js";
import { count, listed } from "./words.js";

const isObject = (wanted) => wanted !== null && typeof wanted === "object" && !Array.isArray(wanted);
const either = (values) => new Intl.ListFormat("en-GB", { type: "disjunction" }).format([values].flat().map(String));

function condition(wanted) {
  if (!isObject(wanted)) return either(wanted);
  const { any, all, min, max, not } = wanted;
  const range = min != null && max != null ? `from ${min} to ${max}` : min != null ? `at least ${min}` : max != null && `at most ${max}`;
  return [any != null && condition(any), all != null && `all of ${listed([all].flat())}`, range, not != null && `not ${condition(not)}`]
    .filter(Boolean).join(", and ");
}

const whose = (where) => Object.entries(where).map(([column, wanted]) => `whose ${column} is ${condition(wanted)}`).join(" and ");
const without = (object, key) => Object.fromEntries(Object.entries(object ?? {}).filter(([other]) => other !== key));
const boostsOf = (rules) => [rules.boost ?? []].flat();

function boost({ where, by, column, power = 1 }) {
  if (where) return `Rank items ${whose(where)} as if they did ${by} times as well.`;
  return `Prefer items with a ${power < 0 ? "lower" : "higher"} ${column}${Math.abs(power) === 1 ? "" : `, to the power of ${Math.abs(power)}`}.`;
}

// Each rule as a sentence, and how to take it out of the rules as they stand by then.
function sentences(rules) {
  return [
    ...Object.entries(rules.where ?? {}).map(([column, wanted]) =>
      [`Show only items ${whose({ [column]: wanted })}.`, (now) => ({ where: without(now.where, column) })]),
    ...boostsOf(rules).map((one) =>
      [boost(one), (now) => ({ boost: boostsOf(now).filter((other) => boost(other) !== boost(one)) })]),
    ...Object.entries(rules.at_most ?? {}).map(([column, most]) =>
      [`Show at most ${count(most, "item")} of each ${column}.`, (now) => ({ at_most: without(now.at_most, column) })]),
    ...(rules.expires ? [[`Drop an item once its date in ${rules.expires} has passed.`, () => ({ expires: null })]] : []),
  ];
}

// A|B or LOW..HIGH, as the commands take them.
function typedCondition(text) {
  const ends = text.split("..").map((end) => end.trim());
  if (ends.length !== 2) return { any: text.split("|").map((value) => value.trim()) };
  const [min, max] = ends.map((end) => (end === "" ? undefined : Number.isFinite(Number(end)) ? Number(end) : end));
  return { min, max };
}

// A column has one condition, and a new part must not silently replace an old one.
function narrowed({ where = {} }, column, part) {
  const old = !Object.hasOwn(where, column) ? {} : isObject(where[column]) ? where[column] : { any: where[column] };
  const [before, after] = [old, part].map((one) => JSON.parse(JSON.stringify(one)));
  if (Object.keys(after).some((key) => key in before && JSON.stringify(before[key]) !== JSON.stringify(after[key]))) {
    throw new Failure(`there is such a rule for ${column} already; remove it first, and give several values as A|B`, 400);
  }
  return { where: { ...where, [column]: { ...before, ...after } } };
}

// For each kind in the form: the label and an example of its value, and what it changes.
const KINDS = {
  only: ["Value", "A|B, or 0..10", (now, column, text) => narrowed(now, column, typedCondition(text))],
  never: ["Value", "A|B, or 0..10", (now, column, text) => narrowed(now, column, { not: typedCondition(text).any ?? typedCondition(text) })],
  prefer: ["Value", "A|B, or 0..10", (now, column, text) => {
    const added = { where: { [column]: typedCondition(text) }, by: 2 };
    return { boost: [...boostsOf(now).filter((other) => boost(other) !== boost(added)), added] };
  }],
  most: ["How many", "1", (now, column, text) => ({ at_most: { ...now.at_most, [column]: /^\d+$/.test(text) ? Number(text) : text } })],
  expires: ["", "", (_, column) => ({ expires: column })],
};

function change(name, what, changed, reload) {
  const route = path`pages/${name}`;
  saving(what, async () => {
    const now = (await ask(route)).rules ?? {};
    const rules = Object.entries({ ...now, ...changed(now) }).filter(([, rule]) => rule && Object.keys(rule).length);
    await ask(route, "PUT", { rules: rules.length ? Object.fromEntries(rules) : null });
  }, reload);
}

export function showRules(name, definition, reload) {
  const rules = sentences(definition.rules ?? {});
  byId("page-rules").hidden = Boolean(definition.parts) || definition.in_catalog === false;
  fill(byId("rule-list"), ...rules.map(([text, removed]) => element("li", { class: "apart" }, paragraph(text),
    button("Remove", () => confirm(`Remove this rule from “${name}” for all visitors?\n${text}`) && change(name, "removing the rule", removed, reload),
      { class: "quiet", "aria-label": `Remove: ${text}`, "data-key": `${name} ${text}` }))),
  !rules.length && element("li", {}, note("There are none, so any of its items may be shown.")));
  byId("new-rule").onsubmit = (event) => {
    event.preventDefault();
    const [kind, column, text] = ["kind", "column", "value"].map((field) => byId(`rule-${field}`).value.trim());
    change(name, "the new rule", (now) => KINDS[kind][2](now, column, text), (done) => {
      byId("rule-column").value = byId("rule-value").value = "";
      reload(done);
    });
  };
}

byId("rule-kind").onchange = () => {
  const [label, example] = KINDS[byId("rule-kind").value], field = byId("rule-value");
  field.labels[0].firstChild.textContent = `${label} `;
  field.placeholder = example;
  field.disabled = field.labels[0].hidden = !label;
};

// The catalogue's first items tell which columns there are.
byId("rule-adding").ontoggle = async () => {
  const first = (await ask("items?count=5").catch(() => null))?.items ?? [];
  const items = await Promise.allSettled(first.map(async ({ item }) => ask(path`items/${item}`)));
  const columns = new Set(items.flatMap(({ value }) => Object.keys(value?.features ?? {})));
  fill(byId("rule-columns"), ...[...columns].map((column) => new Option(column, column)));
};
