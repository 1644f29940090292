// Leads a rater through the items. `form` draws one item, and takes the answers to it. `practice` may be null.
const SETTLING_MS = 400;  // Nobody reads an item this fast, so an answer that early was meant for the last one.
const TAB_RATER = `paratune ${task.name}`;
const view = byId("item");
let answers = null, current = 0, settling = 0, untouched = true, asksToSave = false;

function drawItem(item, cells) {
  const source = view.querySelector(".source .passage");
  if (source) isolateCodes(Object.assign(source, {textContent: item.source, dir: item.sourceDirection}));
  form.draw(item, cells);
}

function draw() {
  const item = task.items[current], total = task.items.length, rated = answers.countRated();
  drawItem(item, answers.of(item));
  if (practice?.isOn()) return practice.draw();
  byId("place").textContent = `Item ${current + 1} of ${total} · ${rated} rated`;
  byId("progress").value = rated;
  byId("save").classList.toggle("primary", rated === total);
  byId("next").classList.toggle("primary", rated < total && answers.isRated(item));
  byId("previous").disabled = current === 0;
  byId("unrated").disabled = rated === total;
  drawSaving(total - rated);
}

// The note follows from the answers, so it never asks for a file that lacks a later change.
function drawSaving(left) {
  const file = answers.currentFile(), isOutdated = !file && answers.hasSaved();
  byId("done").hidden = !asksToSave && !(isOutdated && !left);
  byId("done").className = `callout ${isOutdated ? "warn" : "good"}`;
  const unrated = `${left} item(s) are still unrated.`;
  byId("done-text").textContent =
    file ? `Your answers are saved as ${file}. ${left ? unrated : "Send that file back. Thank you!"}`
    : isOutdated ? "Your answers have changed since you saved. Save again, and send the new file."
    : left ? unrated : "Every item is rated. Save the file, and send it back.";
}

function say(text) { byId("message").textContent = text; }

// Whenever the page moves things under the rater's hand, it takes no answer for a moment.
function settle() {
  untouched = true;
  view.classList.add("settling");
  clearTimeout(settling);
  settling = setTimeout(() => view.classList.remove("settling"), SETTLING_MS);
}

const isSettling = () => view.classList.contains("settling");

function show(index) {
  current = index;
  asksToSave = false;
  form.open(answers.of(task.items[current]));
  byId("instructions").classList.add("folded");
  say("");
  draw();
  // The focus leaves the button that was clicked, or Enter would press it for this item too.
  view.focus({preventScroll: true});
  scrollTo(0, 0);
  settle();
}

function go(index) { if (index >= 0 && index < task.items.length && form.mayLeave()) show(index); }

// After the last item come those that were skipped, and then the request to save.
function goOn() {
  if (practice?.isOn()) return practice.goOn();
  const unrated = task.items.findIndex(item => !answers.isRated(item));
  if (current + 1 < task.items.length) go(current + 1);
  else if (unrated === current) say("This is the last item, and it is not rated yet.");
  else if (unrated >= 0) go(unrated);
  else if (form.mayLeave()) askToSave();
}

function askToSave() {
  asksToSave = true;
  draw();
  view.focus({preventScroll: true});
  byId("done").scrollIntoView({block: "nearest"});
  settle();
}

function record(cells) {
  answers.set(task.items[current], cells);
  draw();
}

function save() {
  answers.save();
  askToSave();
}

function start(name) {
  answers = new Answers(name);
  withStorage(() => sessionStorage.setItem(TAB_RATER, answers.name));
  byId("rater").textContent = answers.name;
  showWork(true);
  if (practice && !answers.hasPractised()) practice.begin(); else resume();
}

function resume() {
  const unrated = task.items.findIndex(item => !answers.isRated(item));
  show(unrated < 0 ? task.items.length - 1 : unrated);
  if (unrated < 0) goOn();
}

function welcome() {
  answers = null;
  withStorage(() => sessionStorage.removeItem(TAB_RATER));
  byId("known").replaceChildren(...Answers.knownNames().map(name => element(
    "button", {type: "button", onclick: () => start(name)},
    "Continue as ", element("bdi", {}, name), ` (${new Answers(name).countRated()} rated)`)));
  byId("name").value = "";
  byId("place").textContent = `${task.items.length} items`;
  byId("progress").value = 0;
  byId("instructions").classList.remove("folded");
  showWork(false);
  scrollTo(0, 0);
  settle();
}

function showWork(isWorking) {
  byId("welcome").hidden = isWorking;
  for (const part of document.querySelectorAll("#work, .working")) part.hidden = !isWorking;
}

const wouldLoseAnswers = () => answers?.isUnsaved() && !byId("forgetful").hidden;
const actions = {
  previous: () => go(current - 1),
  next: goOn,
  unrated: () => go(task.items.findIndex(item => !answers.isRated(item))),
  save,
  "save-done": save,
  help: () => { byId("instructions").classList.toggle("folded"); scrollTo(0, 0); settle(); },
  change: () => {
    if (!form.mayLeave()) return;
    if (wouldLoseAnswers()) answers.save();
    welcome();
  },
};
const keys = {p: actions.previous, n: actions.next, u: actions.unrated, s: save, ...form.keys};
for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
byId("welcome").addEventListener("submit", event => { event.preventDefault(); start(byId("name").value); });

// A slow double click outlasts the settling time, but the browser still counts its second half.
for (const type of ["pointerdown", "mousedown", "click"]) {
  view.addEventListener(type, event => {
    if (isSettling() || (untouched && event.detail > 1)) {
      event.preventDefault();
      event.stopPropagation();
    } else if (type === "click") untouched = false;
  }, {capture: true});
}
// A new item moves the buttons around it, so that second half could also land on one of those.
let firstClicked = null;
addEventListener("click", event => {
  const button = event.target.closest("button");
  if (event.detail <= 1) firstClicked = button;
  else if (untouched && button !== firstClicked) event.stopPropagation();
  // A button that keeps the focus after a click would take the next Enter or space bar.
  if (answers && event.detail && button) view.focus({preventScroll: true});
}, {capture: true});

// On a layout without Latin letters, and on the French row of digits, a key counts by its position.
function keyName({key, code}) {
  const position = /^(?:Key|Digit)(.)$/.exec(code)?.[1];
  return (/^[a-z\d]$/i.test(key) ? key : position ?? key).toLowerCase();
}

addEventListener("keydown", event => {
  const key = keyName(event), isArrow = key.startsWith("arrow");
  if (!answers || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  const isForControl = isArrow ? event.target.matches("input") : key === "enter" && event.target.matches("button");
  if (isForControl) return;
  const action = keys[key];
  if (!action || (practice?.isOn() && "pus".includes(key))) return;
  event.preventDefault();
  // A key that is held down must not rate item after item.
  if (isArrow || !event.repeat) action(event);
});
addEventListener("storage", () => { if (answers) { answers.recall(); draw(); } });
addEventListener("beforeunload", event => { if (wouldLoseAnswers()) event.preventDefault(); });

// The screen shows one item, and paper shows them all, with the answers so far.
addEventListener("beforeprint", () => {
  byId("printed-for").textContent = answers ? `${answers.name}, ${answers.countRated()} of ${task.items.length} items rated` : "";
  byId("printed").replaceChildren(...task.items.map((item, index) => {
    drawItem(item, answers?.of(item) ?? form.blank);
    return element("article", {className: "item"}, element("h3", {}, `Item ${index + 1}`), ...view.cloneNode(true).children);
  }));
  if (answers) draw();
});
addEventListener("afterprint", () => byId("printed").replaceChildren());

history.scrollRestoration = "manual";
const returning = withStorage(() => sessionStorage.getItem(TAB_RATER));
if (returning) start(returning); else welcome();
