// Requests and elements. Text from the server only ever becomes text nodes and attribute values.

export const byId = (id) => document.getElementById(id);
export const nameOf = ({ item, title }) => title ?? String(item);

const SHAPES = ["svg", "line", "circle", "text"];

export function element(tag, attributes, ...children) {
  const made = SHAPES.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// An integer id past 2⁵³ would be rounded, so it is kept as text, which the server also takes.
const keepLongIds = (key, value, parsed) =>
  key === "item" && typeof value === "number" && !Number.isSafeInteger(value) ? parsed.source : value;

export async function ask(path, method = "GET", body = undefined) {
  const headers = { "Content-Type": "application/json" };
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  const response = await fetch(`v1/${path}`, { method, headers, body: JSON.stringify(body) });
  if (response.status === 401) {
    byId("sign-in").hidden = false;
    throw new Error("This server needs its token.");
  }
  const answer = JSON.parse(await response.text(), keepLongIds);
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

let failed = null;

// Wraps an action so that its failure is shown until it, or something the user does, succeeds.
export const guarded = (action) => async (event) => {
  event?.preventDefault();
  try {
    await action();
    if (event || failed === action) byId("problem").textContent = "";
  } catch (error) {
    failed = action;
    byId("problem").textContent = error.message;
  }
};

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = byId("token").value.trim();
  location.reload();
};
