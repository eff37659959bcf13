// Text from the server only ever becomes text nodes and attribute values.

export const byId = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const count = (number, one, many = `${one}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

// A model is never certain, so rounding must not say that it is.
export const chanceText = (chance) => (chance < 0.01 ? "<1%" : chance > 0.99 ? ">99%" : percent(chance));

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child));
  return made;
}

export const note = (text) => element("p", { className: "note" }, text);

export const pairs = (entries) =>
  entries.map(([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", { dir: "auto" }, String(value))));
