// The labels on offer. They change only with the row or the person's typing, never under a finger.

import { byId, chanceText, element } from "./elements.js";

const MOST = 9;
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_]+/g, " ").trim();
const folded = (text) => text.normalize("NFKC").toLowerCase().replace(/[\s_]+/g, " ");

export class Choices {
  #all = []; // every class, likeliest first
  #listed = [];
  #chosen = -1;
  #pick;

  constructor(pick) {
    this.#pick = pick;
    byId("search").oninput = () => this.#list();
  }

  get guess() {
    return this.#all[0]?.chance === undefined ? null : this.#all[0].name;
  }

  get chosen() {
    return this.#listed[this.#chosen]?.name;
  }

  withKey(key) {
    return this.#listed.find((choice) => choice.key === key)?.name;
  }

  offer(card, classes) {
    const chances = new Map(card.chances);
    this.#all = classes
      .map(([name, size], place) => ({ name, size, place, chance: chances.get(name) }))
      .sort((a, b) => (b.chance ?? -1) - (a.chance ?? -1) || b.size - a.size);
    // A few classes keep their keys from row to row, and a digit is its own key.
    const areDigits = classes.every(([name]) => /^\d$/.test(name));
    this.#all.forEach((choice, rank) => {
      if (areDigits) choice.key = choice.name;
      else if (rank < MOST) choice.key = String(1 + (classes.length <= MOST ? choice.place : rank));
    });
    this.clear();
  }

  clear() {
    byId("search").value = "";
    this.#list();
  }

  move(step) {
    const size = this.#listed.length;
    this.#chosen = (Math.max(this.#chosen, -Math.max(step, 0)) + step + size) % size;
    this.#draw();
    byId("choices").children[this.#chosen]?.scrollIntoView({ block: "nearest" });
  }

  #list() {
    const typed = byId("search").value.trim();
    this.#listed = typed ? this.#matches(typed) : this.#all.filter((choice) => choice.key);
    this.#chosen = typed || this.guess !== null ? 0 : -1;
    this.#draw();
  }

  // What was typed comes first, so that Enter never saves a class that merely contains it.
  #matches(typed) {
    const wanted = plain(typed);
    const isSame = ({ name }) => folded(name) === folded(typed);
    const closeness = (one) => (one.name === typed) + isSame(one) + (plain(one.name) === wanted);
    const found = this.#all
      .filter(({ name }) => wanted.split(" ").every((word) => plain(name).includes(word)))
      .sort((a, b) => closeness(b) - closeness(a))
      .slice(0, MOST - 1)
      .map(({ name, chance }) => ({ name, chance }));
    if (found[0]?.name === typed) return found;
    const created = { name: typed, isNew: true };
    return found.some(isSame) ? [...found, created] : [created, ...found];
  }

  #draw() {
    const buttons = this.#listed.map(({ name, key, chance, isNew }, place) => {
      const isChosen = place === this.#chosen;
      const button = element(
        "button",
        { className: isChosen ? "chosen" : "", onclick: () => this.#pick(name) },
        element("kbd", { ariaHidden: "true" }, key),
        element("span", { className: "name", dir: "auto" }, name),
        isChosen && element("kbd", { ariaHidden: "true" }, "Enter"),
        element("span", { className: "note" }, isNew ? "new class" : chance !== undefined && chanceText(chance)),
      );
      button.style.setProperty("--chance", `${100 * (chance ?? 0)}%`);
      return button;
    });
    byId("choices").replaceChildren(...buttons);
    byId("chosen").textContent = this.chosen === undefined ? "" : `Enter chooses ${this.chosen}`;
  }
}
