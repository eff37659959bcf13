// An item with buttons to react to it, which show what the person has done so far.

import { badge, button, element, note } from "./elements.js";
import { itemLink } from "./item_link.js";
import * as person from "./person.js";
import { saving } from "./problems.js";
import { nameOf, short } from "./words.js";

const mean = (numbers) => numbers.reduce((sum, one) => sum + one, 0) / numbers.length;

// What no pressed button can show: a rating between two buttons, or events of other kinds.
function otherDeeds({ rewards, events }, choices) {
  const deeds = [];
  if (rewards.length && !choices.some(({ reward }) => reward === mean(rewards))) {
    deeds.push(`Rated ${short(mean(rewards))}${rewards.length > 1 ? " on average" : ""}`);
  }
  for (const kind of new Set(events)) {
    const times = events.filter((event) => event === kind).length;
    if (times > 1 || !choices.some(({ event }) => event === kind)) deeds.push(`${kind} × ${times}`);
  }
  return deeds.join(", ");
}

function allDeeds({ rewards, events }) {
  const kinds = [...rewards.map(() => "rating"), ...events];
  return [...new Set(kinds)].map((kind) => `${kind} × ${kinds.filter((one) => one === kind).length}`).join(", ");
}

// `view` has the `scale`, the `history` and reload(). `notes` are lists of text and elements.
export function ratingRow(entry, view, { notes = [], canSkip = false } = {}) {
  const { item } = entry, title = nameOf(entry), done = view.history.get(String(item));
  const control = (label, action, attributes) => button(label, () => action(person.currentName()),
    { "aria-label": `${label}: ${title}`, "data-key": `${label} ${item}`, ...attributes });

  const choices = view.scale.choices.map((choice) => {
    const isChosen = Boolean(done) && (choice.event ? done.events.includes(choice.event) : mean(done.rewards) === choice.reward);
    const what = `your ${choice.event ?? "rating"} of ${title}`, key = person.randomText();
    return control(choice.label, (name) => {
      const isRepeat = choice.event && isChosen && name === view.name;
      if (!isRepeat) saving(what, () => person.react(name, item, choice, key), view.reload);
    }, { "aria-pressed": isChosen });
  });
  const remove = (name) => {
    const lost = name === view.name ? ` (${allDeeds(done)})` : "";
    if (confirm(`Remove everything that “${name}” did with ${title}${lost}? This cannot be undone.`)) {
      saving(`taking back ${title}`, () => person.takeBack(name, item), view.reload);
    }
  };
  const skip = (name) => {
    person.skip(name, item);
    view.reload();
  };
  const lines = [...notes, [done && otherDeeds(done, view.scale.choices)]].filter((line) => line.some(Boolean));
  return element("li", {},
    element("div", { class: "about" }, itemLink(entry), entry.retired && badge("Retired"), ...lines.map((line) => note(...line))),
    element("div", { class: "controls" },
      element("div", { class: "choices" }, ...choices),
      done ? control("Remove", remove, { class: "quiet" }) : canSkip && control("Skip", skip, { class: "quiet" })));
}
