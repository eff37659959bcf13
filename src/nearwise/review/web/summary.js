// What stands beside the row: progress, accuracy, doubtful labels and the export.

import { inBrief, labelsOf, picture } from "./card.js";
import { byId, chanceText, count, element, note, pairs, percent } from "./elements.js";
import { showClassNames } from "./history.js";
import { addressOf, exportAll } from "./requests.js";

export function showSummary(state) {
  document.title = `${state.title} · nearwise review`;
  byId("title").textContent = state.title;
  byId("progress").textContent = `${state.labelled.toLocaleString("en")} of ${count(state.rows, "row")} labelled`;
  byId("learning").hidden = !state.learning || state.failure !== null;
  byId("accuracy").replaceChildren(...accuracyOf(state));
  byId("class-count").textContent = count(state.classes.length, "class", "classes");
  byId("classes").replaceChildren(...pairs(state.classes.toSorted((a, b) => b[1] - a[1])));
  showClassNames(state.classes.filter(([, size]) => size).map(([name]) => name));
  byId("measure").textContent = state.multi_label ? "F1" : "Accuracy";
  byId("finding").hidden = !state.search;
  if (state.search) byId("finding").textContent = searchText(state.search);
  byId("warning").textContent = [
    state.set_aside && `Not used, since their rows have changed, been relabelled or gone: ${count(state.set_aside, "earlier answer")}.`,
    state.failure && `Your answers are saved, but the model could not learn from the latest: ${state.failure}`,
  ].filter((text) => text).join(" ");
}

function searchText({ name, found, left, may_stop }) {
  const sofar = `Found ${count(found, "row")} of “${name}”.`;
  if (left === null) return `${sofar} It is too early to tell how many are left.`;
  const rest = left < 1.5 ? "Probably one or none is left." : `About ${Math.round(left).toLocaleString("en")} are probably left.`;
  return `${sofar} ${rest}${may_stop ? " You may stop: 95% of them are very likely found." : ""}`;
}

function accuracyOf({ accuracy: { model, error, commonest, strays }, guessed, guessed_right, answers, multi_label, search }) {
  if (model === null) return [note("Unknown so far. It takes two classes, and a few labels of each.")];
  const margin = error ? ` give or take ${Math.round(200 * error)} points` : "";
  return [
    element("p", {}, element("span", { className: "figure" }, percent(model)), element("span", { className: "note" }, margin)),
    note(`${multi_label ? "This counts both missed and wrong labels, on rows whose labels are hidden from the model." : "The model gets this share of the labels right when they are hidden from it."} Always guessing the commonest class gets ${percent(commonest)}.`),
    strays ? note(`About ${percent(strays)} of the other rows seem to be of no class so far, which this figure cannot see.`) : "",
    guessed ? note(`Its first guess matched ${guessed_right} of your last ${count(guessed, "answer")}.`) : "",
    answers && !search ? note("You are shown the rows that teach it most. They tend to be hard, so this figure can fall while the model improves.") : "",
  ];
}

function changesOf({ labels, chances }) {
  const likelier = chances.map(([name]) => name);
  const added = likelier.filter((name) => !labels.includes(name)).map((name) => `Add ${name}`);
  return [...added, ...labels.filter((name) => !likelier.includes(name)).map((name) => `Remove ${name}`)].join(". ");
}

let shown = [];

// The list holds still under a finger: until the person acts, it only grows at its end.
export function showDoubts(latest, hasActed, isMultiLabel, { answer, open }) {
  const list = byId("doubts");
  const standing = (doubt) => latest.find(({ row }) => row === doubt.row);
  const kept = hasActed ? shown.map(standing).filter((doubt) => doubt) : shown;
  const added = latest.filter(({ row }) => kept.every((doubt) => doubt.row !== row));
  const doubts = [...kept, ...added];
  if (list.firstChild && JSON.stringify(doubts) === JSON.stringify(shown)) return;
  shown = doubts;
  const hadFocus = list.matches(":focus-within");
  const button = (name, onclick) => element("button", { onclick }, name);
  const items = doubts.map((doubt) => {
    const row = element("p", { dir: "auto" }, doubt.image ? doubt.id : inBrief(doubt));
    if (doubt.image) picture(doubt).then((image) => row.prepend(image));
    return element(
      "li",
      { className: "doubt" },
      row,
      note(`Labelled ${labelsOf(doubt)}, but ${isMultiLabel ? "seems to need a change" : `looks like ${doubt.likelier}`} (${chanceText(doubt.chance)}).`),
      element(
        "div",
        { className: "buttons" },
        button(isMultiLabel ? changesOf(doubt) : `Change to ${doubt.likelier}`, () => answer(doubt, doubt.likelier)),
        button("Keep", () => answer(doubt, doubt.label)),
        button("Open", () => open(doubt)),
      ),
    );
  });
  list.replaceChildren(...(items.length ? items : [element("li", { className: "note" }, "None so far.")]));
  if (hadFocus) (list.querySelector("button") ?? byId("work")).focus();
}

const report = (...parts) => byId("exported").replaceChildren(...parts);

async function download(kind, name) {
  try {
    const link = element("a", { href: await addressOf(`files/${kind}`), download: name });
    link.click();
    URL.revokeObjectURL(link.href);
  } catch (error) {
    report(note(`The download failed: ${error.message}`));
  }
}

byId("export").onclick = async () => {
  report(note("Exporting…"));
  try {
    const { written, downloads } = await exportAll();
    const meanings = { out: "Download every row", given: "Download the hand labels" };
    const buttons = Object.entries(downloads).map(([kind, name]) =>
      element("button", { onclick: () => download(kind, name) }, meanings[kind]));
    report(
      ...written.map((path) => note(`Wrote ${path}`)),
      downloads.out ? "" : note("Labelling every row takes labels of two classes."),
      element("div", { className: "buttons" }, ...buttons),
    );
  } catch (error) {
    report(element("p", {}, `The export failed: ${error.message}. Your answers are still saved.`));
  }
};
