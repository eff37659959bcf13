// Whose picks this tab shows, and the way back to those before.

import { button, byId, fill, note } from "./elements.js";
import { browserMemory, tabMemory } from "./memory.js";
import { isUsable, randomText } from "./person.js";

const PAUSE_MS = 300, MOST_RECENT = 6;
const guestName = () => `guest-${randomText().slice(-6)}`;
const recent = () => browserMemory.get("people") ?? [];
let listener, timer;

export const currentName = () => byId("person").value.trim();
export const isGuest = (name) => name === browserMemory.get("guest") || name === tabMemory.get("guest");

function showRecent() {
  const others = recent().filter((name) => name !== currentName());
  fill(byId("recent-people"), others.length > 0 && note("Back to"),
    ...others.map((name) => button(name, () => become(name), { "aria-label": `Back to ${name}`, dir: "auto" })));
}

export function remember(name, isKnown) {
  const others = recent().filter((other) => other !== name);
  browserMemory.set("people", (isKnown ? [name, ...others] : others).slice(0, MOST_RECENT));
  showRecent();
}

// A new tab starts with the last person of any tab, and keeps its own from then on.
function keep(key, name) {
  for (const memory of [tabMemory, browserMemory]) memory.set(key, name);
  return name;
}

function settle() {
  clearTimeout(timer);
  if (isUsable(currentName())) keep("person", currentName());
  showRecent();
  listener.arrived();
}

function become(name) {
  byId("person").value = name;
  listener.left();
  settle();
}

// left() is called as soon as the name differs, and arrived() once typing has paused.
export function watch(given) {
  listener = given;
  byId("person").value = keep("person", tabMemory.get("person") ?? browserMemory.get("person") ?? keep("guest", guestName()));
  byId("person").oninput = () => {
    listener.left();
    clearTimeout(timer);
    timer = setTimeout(settle, PAUSE_MS);
  };
  byId("who").onsubmit = (event) => {
    event.preventDefault();
    settle();
  };
  byId("new-person").onclick = () => become(keep("guest", guestName()));
  showRecent();
}
