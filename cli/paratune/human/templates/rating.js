"use strict";
const byId = id => document.getElementById(id);
const {name, rows} = JSON.parse(byId("task").textContent);
const groups = [...document.querySelectorAll(".answers")];
const answers = new Map();
let current = 0, asked = 0;

const answersOf = ([label]) => answers.get(label) ?? groups.map(() => "");
const isRated = row => answersOf(row).every(Boolean);

// One entry for each item, so that two open tabs do not overwrite each other's work.
function withStorage(action) {
  try { action(); } catch { byId("message").textContent = "This browser does not remember answers. Save the file before you close the page."; }
}
function recall() {
  withStorage(() => rows.forEach(([label]) => {
    const stored = localStorage.getItem(`paratune ${label}`);
    if (stored) answers.set(label, JSON.parse(stored));
  }));
}

function draw() {
  const [, ...texts] = rows[current], rated = rows.filter(isRated).length;
  document.querySelectorAll(".shown").forEach((box, n) => { box.textContent = texts[n]; });
  groups.forEach((group, n) => {
    group.classList.toggle("asked", n === asked);
    for (const button of group.children) button.ariaPressed = button.value === answersOf(rows[current])[n];
  });
  byId("place").textContent = `Item ${current + 1} of ${rows.length} · ${rated === rows.length ? "all rated: save the file" : `${rated} rated`}`;
  byId("progress").value = rated;
  byId("save").classList.toggle("ready", rated === rows.length);
}

function go(index) {
  current = Math.max(0, Math.min(rows.length - 1, index));
  asked = Math.max(0, answersOf(rows[current]).indexOf(""));
  draw();
}

function answer(group, value) {
  const row = rows[current], given = answersOf(row).with(group, value);
  answers.set(row[0], given);
  withStorage(() => localStorage.setItem(`paratune ${row[0]}`, JSON.stringify(given)));
  if (group === groups.length - 1 && isRated(row)) return go(current + 1);
  asked = (group + 1) % groups.length;
  draw();
}

function save() {
  const lines = [["item", ...groups.map(group => group.ariaLabel)], ...rows.map(row => [row[0], ...answersOf(row)])];
  const href = URL.createObjectURL(new Blob([lines.map(cells => `${cells}\r\n`).join("")], {type: "text/csv"}));
  Object.assign(document.createElement("a"), {href, download: `${name}-rated.csv`}).click();
}

const actions = {
  previous: () => go(current - 1),
  next: () => go(current + 1),
  unrated: () => go(rows.every(isRated) ? current : rows.findIndex(row => !isRated(row))),
  save,
};
const keys = {arrowleft: actions.previous, arrowright: actions.next, u: actions.unrated, s: save};
for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
groups.forEach((group, n) => {
  for (const button of group.children) {
    button.addEventListener("click", () => answer(n, button.value));
    keys[button.value[0].toLowerCase()] = () => answer(asked, button.value);
  }
});
addEventListener("keydown", event => {
  // A key that is held down must not rate item after item.
  const held = event.repeat && !event.key.startsWith("Arrow");
  if (!held && !event.ctrlKey && !event.metaKey && !event.altKey) keys[event.key.toLowerCase()]?.();
});
addEventListener("storage", () => { recall(); draw(); });
recall();
actions.unrated();
