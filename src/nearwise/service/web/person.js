// Try the recommender: picks, their reasons, and buttons to react.

import { ask, byId, element, guarded, nameOf } from "./shared.js";

const randomText = () => crypto.getRandomValues(new Uint32Array(3)).join("-");
const personPath = () => `people/${encodeURIComponent(sessionStorage.person)}`;
const rounded = (value) => Number(value.toPrecision(3));

let choices = []; // [label, reward]
let skipped = [];
let latest = 0;

function choicesFor([low, high]) {
  if (low === 0 && high === 1) return [["Like", 1], ["Dislike", 0]];
  const first = Math.ceil(low), count = Math.floor(high) - first + 1;
  const rewards = count >= 3 && count <= 11
    ? Array.from({ length: count }, (_, at) => first + at)
    : [low, (low + high) / 2, high];
  return rewards.map((reward) => [String(rounded(reward)), reward]);
}

function card(entry, note, canSkip) {
  const button = (label, action) => {
    const made = element("button", { "aria-label": `${label}: ${nameOf(entry)}` }, label);
    made.onclick = guarded(async () => {
      await action();
      byId("found").replaceChildren();
      await showPicks();
      byId("picks-heading").focus({ preventScroll: true }); // the button is gone
    });
    return made;
  };
  const key = randomText(); // a double click counts once
  const buttons = choices.map(([label, reward]) =>
    button(label, () => ask(`${personPath()}/reactions`, "POST", { item: entry.item, reward, key })));
  if (canSkip) buttons.push(button("Skip", () => skipped.push(entry.item)));
  return element("li", {},
    element("div", {}, element("strong", {}, nameOf(entry)), element("p", { class: "note" }, note)),
    element("div", { class: "rewards" }, ...buttons));
}

function explanation({ mean, deviation, reasons }) {
  const moves = reasons.map((why) => `${why.effect > 0 ? "Up" : "Down"} for ${nameOf(why)}.`);
  return [`Expected ${mean.toFixed(2)} ± ${deviation.toFixed(2)}.`, ...moves].join(" ");
}

async function showPicks() {
  const turn = ++latest;
  const [catalog, { picks }, { reactions }] = await Promise.all([
    ask("catalog"),
    ask(`${personPath()}/picks`, "POST", { count: 6, reasons: 2, exclude: skipped }),
    ask(`${personPath()}/reactions`),
  ]);
  if (turn !== latest) return;
  choices = choicesFor(catalog.reward_range);
  byId("picks").replaceChildren(...picks.map((pick) => card(pick, explanation(pick), true)));
  byId("reacted").textContent = reactions.length
    ? `After ${reactions.length} reaction${reactions.length > 1 ? "s" : ""}, the last to ${nameOf(reactions.at(-1))}.`
    : "No reactions yet. Rate a pick, and the others change.";
}

byId("who").onsubmit = guarded(() => {
  sessionStorage.person = byId("person").value;
  skipped = [];
  return showPicks();
});

byId("erase").onclick = guarded(async () => {
  if (!confirm(`Erase every reaction of ${sessionStorage.person}?`)) return;
  await ask(personPath(), "DELETE");
  skipped = [];
  await showPicks();
});

byId("find").onsubmit = guarded(async () => {
  const { items } = await ask(`items?count=5&search=${encodeURIComponent(byId("search").value)}`);
  const nothing = element("li", {}, "Nothing has that title.");
  byId("found").replaceChildren(...(items.length ? items.map((one) => card(one, "", false)) : [nothing]));
});

byId("person").value = sessionStorage.person ??= `guest-${randomText().slice(0, 8)}`;
guarded(showPicks)();
