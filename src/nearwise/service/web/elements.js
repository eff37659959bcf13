// Text from the server only ever becomes text nodes and attribute values.

export const byId = (id) => document.getElementById(id);

const SHAPES = new Set(["svg", "line", "circle", "rect", "text", "title"]);
const CONTROLS = "button:not([hidden]), a[href]";
const isThere = (child) => child || child === 0;

export function element(tag, attributes, ...children) {
  const made = SHAPES.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter(isThere));
  return made;
}

export const heading = (...text) => element("h2", {}, ...text);
export const paragraph = (...text) => element("p", {}, ...text);
export const note = (...text) => element("p", { class: "note" }, ...text);
export const badge = (text) => element("span", { class: "badge" }, text);
export const button = (label, onclick, attributes = {}) =>
  Object.assign(element("button", { type: "button", ...attributes }, label), { onclick });

export const figures = (...pairs) => element("dl", { class: "figures" },
  ...pairs.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))));

// Replaces what differs. The keyboard's focus goes to the control with the same `data-key`, or else
// to the one that has taken its place, or else to the container.
export function fill(container, ...children) {
  const [fresh, old] = [children.filter(isThere), [...container.childNodes]];
  if (fresh.length === old.length && fresh.every((child, at) => child.isEqualNode(old[at]))) return;
  const focused = document.activeElement, place = [...container.querySelectorAll(CONTROLS)].indexOf(focused);
  container.replaceChildren(...fresh);
  if (place < 0) return;
  const controls = [...container.querySelectorAll(CONTROLS)], { key } = focused.dataset;
  const heir = controls.find((one) => key && one.dataset.key === key) ?? controls[place] ?? controls.at(-1);
  if (!heir) container.tabIndex = -1;
  (heir ?? container).focus({ preventScroll: true });
}

// A button that disappears would drop the focus at the top of the page.
export function offer(control, isOffered, list) {
  if (!isOffered && document.activeElement === control) [...list.querySelectorAll(CONTROLS)].at(-1)?.focus();
  control.hidden = !isOffered;
}
