// Reactions on their way to the server. They show as pressed at once, and a reload sends them again.

import { tabMemory } from "./memory.js";
import * as person from "./person.js";
import { saving } from "./problems.js";

// Each has the person's `name`, the `item`, the `choice`, a `key`, `what` it is in words, and a `state`.
let reactions = [];

const remember = () => tabMemory.set("outbox", reactions.filter(({ state }) => state !== "saved"));
const isAbout = (reaction, name, item) => reaction.name === name && String(reaction.item) === String(item);

function drop(isDropped) {
  reactions = reactions.filter((reaction) => !isDropped(reaction));
  remember();
}

// `screen` has redraw() and reload(). Sending twice does no harm, since an event has its key.
export function send(given, screen) {
  const reaction = { key: person.randomText(), ...given, state: "sending" }, { name, item, choice } = reaction;
  const earlier = reactions.find((other) => isAbout(other, name, item) && other.choice.event === choice.event);
  if (earlier && choice.event) reaction.key = earlier.key;
  reactions.push(reaction);
  drop((other) => other === earlier);
  saving(reaction.what, async () => {
    try {
      await person.react(name, item, choice, reaction.key);
      reaction.state = "saved";
      remember();
    } catch (failure) {
      reaction.state = "failed";
      drop((other) => other === reaction && failure.isRefusal);
      screen.redraw();
      throw failure;
    }
  }, screen.reload);
}

export function resume(screen) {
  for (const reaction of tabMemory.get("outbox") ?? []) send(reaction, screen);
}

export const choicesOf = (name, item) =>
  reactions.filter((one) => isAbout(one, name, item) && one.state !== "failed").map(({ choice }) => choice);

// Call it before loading a history, and its result once that history is on screen.
export function handOver() {
  const saved = reactions.filter(({ state }) => state === "saved");
  return () => drop((reaction) => saved.includes(reaction));
}

// Without an item, all of the person's.
export const withdraw = (name, item) => drop((one) => isAbout(one, name, item ?? one.item));
