// An item with buttons to react to it, which show what the person has done so far.

import * as basket from "./basket.js";
import { badge, button, element, note } from "./elements.js";
import { itemLink } from "./item_link.js";
import * as outbox from "./outbox.js";
import * as person from "./person.js";
import { holdStill } from "./presses.js";
import { saving } from "./problems.js";
import { nameOf, short } from "./words.js";

const mean = (numbers) => numbers.reduce((sum, one) => sum + one, 0) / numbers.length;

// What the server has of this item, with what is on its way there.
function deedsWith(item, { name, history }) {
  let { rewards = [], events = [] } = history.get(String(item)) ?? {};
  for (const { reward, event } of outbox.choicesOf(name, item)) {
    if (!event) rewards = [reward];
    else if (!events.includes(event)) events = [...events, event];
  }
  return { rewards, events };
}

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

// `view` has the person's `name` and `history`, the `scale`, redraw() and reload(). A button acts for
// that person, whatever is typed meanwhile. `notes` are lists of text and elements.
export function ratingRow(entry, view, { notes = [], canSkip = false, hasBasket = true } = {}) {
  const { item } = entry, { name, scale } = view, title = nameOf(entry), done = deedsWith(item, view);
  const control = (label, action, attributes) => button(label, () => {
    holdStill();
    action();
    view.redraw();
  }, { "aria-label": `${label}: ${title}`, "data-key": `${label} ${item}`, ...attributes });

  const choices = scale.choices.map((choice) => {
    const isChosen = choice.event ? done.events.includes(choice.event) : mean(done.rewards) === choice.reward;
    return control(choice.label, () => {
      if (!(choice.event && isChosen)) outbox.send({ name, item, choice, what: `your ${choice.event ?? "rating"} of ${title}` }, view);
    }, { "aria-pressed": isChosen });
  });
  const remove = () => {
    if (!confirm(`Remove everything that “${name}” did with ${title} (${allDeeds(done)})? This cannot be undone.`)) return;
    outbox.withdraw(name, item);
    saving(`taking back ${title}`, () => person.takeBack(name, item), view.reload);
  };
  const andReload = (change) => () => {
    change();
    view.reload();
  };
  const lines = [...notes, [otherDeeds(done, scale.choices)]].filter((line) => line.some(Boolean));
  const last = done.rewards.length + done.events.length ? control("Remove", remove, { class: "quiet" })
    : canSkip && control("Skip", andReload(() => person.skip(name, item)), { class: "quiet", "aria-pressed": person.skipsOf(name).includes(item) });
  return element("li", {},
    element("div", { class: "about" }, itemLink(entry), entry.retired && badge("Retired"), ...lines.map((line) => note(...line))),
    element("div", { class: "controls" },
      element("div", { class: "choices" }, ...choices),
      element("div", { class: "others" },
        hasBasket && control("Basket", andReload(() => basket.toggle(entry)), { class: "quiet", "aria-pressed": basket.has(item) }),
        element("div", { class: "last" }, last))));
}
