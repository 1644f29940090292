// Keeps each rater's answers in the browser, and writes the file that goes back.
const task = JSON.parse(document.getElementById("task").textContent);
const byId = id => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A browser may refuse to store anything, as in some private windows.
function withStorage(action) {
  try { return action(); } catch { byId("forgetful").hidden = false; }
}

class Answers {
  static #NAMES = `paratune ${task.name} rater `;
  #given = new Map();
  #identity;
  #saved = null;  // The name of the last file that was saved, and the answers in it.

  static knownNames() {
    const keys = withStorage(() => Object.keys(localStorage)) ?? [];
    return keys.filter(key => key.startsWith(Answers.#NAMES)).map(key => localStorage.getItem(key)).sort();
  }

  constructor(name) {
    this.name = name.trim().replace(/\s+/g, " ");
    this.#identity = this.name.normalize("NFKC").toLowerCase();
    this.recall();
  }

  // Each item has its own entry, so that two open tabs do not overwrite each other's work.
  #key(item) { return `paratune ${item.label} ${this.#identity}`; }

  #savedKey() { return `paratune ${task.name} saved ${this.#identity}`; }

  recall() {
    withStorage(() => {
      for (const item of task.items) {
        const stored = localStorage.getItem(this.#key(item));
        if (stored) this.#given.set(item.label, JSON.parse(stored));
      }
      this.#saved = JSON.parse(localStorage.getItem(this.#savedKey())) ?? this.#saved;
    });
  }

  // The practice is remembered across studies, so that a later round does not repeat it.
  hasPractised() { return this.#given.size > 0 || Boolean(withStorage(() => localStorage.getItem(this.#key({label: "practice"})))); }

  setPractised() { withStorage(() => localStorage.setItem(this.#key({label: "practice"}), "done")); }

  // Returns the item's cells in the saved file, which are empty until the rater fills them.
  of(item) { return this.#given.get(item.label) ?? form.blank; }

  set(item, cells) {
    this.#given.set(item.label, cells);
    withStorage(() => {
      localStorage.setItem(this.#key(item), JSON.stringify(cells));
      localStorage.setItem(Answers.#NAMES + this.#identity, this.name);
    });
  }

  isRated(item) { return form.isRated(this.of(item)); }

  countRated() { return task.items.filter(item => this.isRated(item)).length; }

  #snapshot() { return task.items.map(item => this.of(item)).join("|"); }

  hasSaved() { return this.#saved !== null; }

  // Returns the name of the saved file, unless an answer has changed since.
  currentFile() { return this.#saved?.answers === this.#snapshot() ? this.#saved.file : null; }

  isUnsaved() { return this.#given.size > 0 && !this.currentFile(); }

  // Downloads the answers as a CSV file.
  save() {
    const saved = new Date().toISOString();
    const rows = [task.header, ...task.items.map(item => [item.label, ...this.of(item), this.name, saved])];
    const text = rows.map(cells => `${cells.map(csvCell).join(",")}\r\n`).join("");
    const rater = this.name.replace(/[^\p{L}\p{M}\p{N}]+/gu, "-"), time = saved.slice(0, 19).replace(/[-:]/g, "");
    const download = `${task.name}-${rater}-${time}.csv`;
    const file = new Blob(["\ufeff", text], {type: "text/csv"});  // Excel needs the BOM.
    element("a", {href: URL.createObjectURL(file), download}).click();
    this.#saved = {file: download, answers: this.#snapshot()};
    withStorage(() => localStorage.setItem(this.#savedKey(), JSON.stringify(this.#saved)));
  }
}

// A spreadsheet would run a cell that looks like a formula, so an apostrophe marks it as text.
function csvCell(text) {
  const inert = /^[=+\-@]/.test(text) ? `'${text}` : text;
  return /[",;]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}
