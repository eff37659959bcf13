// The labels on offer. They change only with the row or the person's typing, never under a finger.

import { byId, chanceText, element } from "./elements.js";

const MOST = 9;
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_]+/g, " ").trim();
const folded = (text) => text.normalize("NFKC").toLowerCase().replace(/[\s_]+/g, " ");

export class Choices {
  #all = []; // every class, likeliest first
  #listed = [];
  #chosen = -1;
  #ticked = null; // the labels so far, if a row may have several
  #guess = null;
  #keysAreFixed = null; // decided once, so that no key changes its meaning when a class is added
  #submit;

  constructor(submit) {
    this.#submit = submit;
    byId("search").oninput = () => this.#list();
    byId("save").onclick = () => this.#save();
  }

  get guess() {
    return this.#guess;
  }

  get chosen() {
    return this.#listed[this.#chosen]?.name;
  }

  withKey(key) {
    return this.#listed.find((choice) => choice.key === key)?.name;
  }

  // Gives the label, or ticks it if a row may have several.
  pick(name) {
    if (!this.#ticked) return this.#submit(name);
    if (!this.#ticked.delete(name)) this.#ticked.add(name);
    if (!this.#all.some((choice) => choice.name === name)) this.#all.push({ name });
    this.clear();
    byId("work").focus({ preventScroll: true });
  }

  enter() {
    if (this.chosen !== undefined) this.pick(this.chosen);
    else if (this.#ticked) this.#save();
  }

  // Letters that were typed while the row was on its way are kept.
  offer(card, { classes, multi_label, threshold }) {
    const chances = new Map(card.chances);
    this.#all = classes
      .map(([name, size], place) => ({ name, size, place, chance: chances.get(name) }))
      .sort((a, b) => (b.chance ?? -1) - (a.chance ?? -1) || b.size - a.size);
    const likely = this.#all.filter(({ chance }) => chance > (threshold ?? -1)).map(({ name }) => name);
    const isGuessed = card.label === null && chances.size > 0;
    this.#guess = isGuessed ? (multi_label ? JSON.stringify(likely) : likely[0]) : null;
    this.#ticked = multi_label ? new Set(card.label === null ? likely : card.labels) : null;
    this.#keysAreFixed ??= classes.length <= MOST;
    const areDigits = classes.every(([name]) => /^\d$/.test(name)); // each is then its own key
    this.#all.forEach((choice, rank) => {
      const place = this.#keysAreFixed ? choice.place : rank;
      if (areDigits) choice.key = choice.name;
      else if (place < MOST) choice.key = String(1 + place);
    });
    this.#list();
  }

  clear(text = "") {
    byId("search").value = text;
    this.#list();
  }

  #save() {
    this.#submit(JSON.stringify([...this.#ticked]));
  }

  move(step) {
    const size = this.#listed.length;
    this.#chosen = (Math.max(this.#chosen, -Math.max(step, 0)) + step + size) % size;
    this.#draw();
    byId("choices").children[this.#chosen]?.scrollIntoView({ block: "nearest" });
  }

  #list() {
    const typed = byId("search").value.trim();
    const isShown = ({ key, name }, rank) => key || rank < MOST || this.#ticked?.has(name);
    this.#listed = typed ? this.#matches(typed) : this.#all.filter(isShown);
    this.#chosen = typed || (!this.#ticked && this.#all[0]?.chance !== undefined) ? 0 : -1;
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
        { className: isChosen ? "chosen" : "", onclick: () => this.pick(name), ariaPressed: this.#ticked && String(this.#ticked.has(name)) },
        element("kbd", { ariaHidden: "true" }, key),
        element("span", { className: "name", dir: "auto" }, name),
        isChosen && element("kbd", { ariaHidden: "true" }, "Enter"),
        element("span", { className: "note" }, isNew ? "new class" : chance !== undefined && chanceText(chance)),
      );
      button.style.setProperty("--chance", `${100 * (chance ?? 0)}%`);
      return button;
    });
    byId("choices").replaceChildren(...buttons);
    byId("save").hidden = !this.#ticked;
    byId("save").className = this.chosen === undefined ? "chosen" : "";
    byId("save-name").textContent = this.#ticked?.size ? `Save ${[...this.#ticked].join(", ")}` : "Save with no label";
    byId("chosen").textContent = this.chosen === undefined ? "" : `Enter chooses ${this.chosen}`;
  }
}
