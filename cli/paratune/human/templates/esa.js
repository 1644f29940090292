// The form for error span annotation. Its cells are the score, and the errors as in "4-9 minor; missing major".
const form = (() => {
  const TYPING_PAUSE_MS = 1500;  // After so long, a digit may start a new score.
  const SLIDE_PX = 12;  // A finger that has moved this far sideways is not scrolling.
  const THUMB_PX = 28;
  const part = selector => byId("item").querySelector(selector);
  const passage = part(".translation .passage"), slider = part("input"), marking = part(".marking");
  // `words` are the pieces that can be selected, and the last stands for missing content.
  let shown = null, words = [], cursor = -1;
  let typed = "", sincePause = "", typedAt = 0;  // These are the digits of a score that is being typed.
  let earlier = [];  // Undoing brings back these marks of the item.
  let selection = null;  // It runs from the word `anchor` to the word `head`, in either direction.
  const cells = () => answers.of(task.items[current]);

  // Offsets count code points as Python does, where JavaScript's own count a character beyond the BMP twice.
  function split(text) {
    const pieces = (whole, granularity) => [...new Intl.Segmenter(undefined, {granularity}).segment(whole)].map(each => each.segment);
    const found = [];
    let start = 0;
    for (const word of pieces(text, "word")) {
      // Where Chinese and Japanese words end is a guess, so each character can be selected.
      for (const piece of /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}]/u.test(word) ? pieces(word, "grapheme") : [word]) {
        const end = start + [...piece].length;
        if (!piece.trim() && found.length) found.at(-1).space += piece;
        else found.push({text: piece, space: "", start, end});
        start = end;
      }
    }
    return [...found, {text: "missing", space: "", start: Infinity, end: Infinity}];
  }

  const missing = () => words.length - 1;

  function readMarks(cell) {
    return cell.split("; ").filter(Boolean).map(mark => {
      const [place, severity] = mark.split(" "), [start, end] = place.split("-").map(Number);
      if (place === "missing") return {first: missing(), last: missing(), severity};
      return {first: words.findIndex(word => word.end > start), last: words.findLastIndex(word => word.start < end), severity};
    });
  }

  function writeMarks(marks) {
    const place = ({first, last}) => first === missing() ? "missing" : `${words[first].start}-${words[last].end}`;
    return marks.toSorted((a, b) => a.first - b.first).map(mark => `${place(mark)} ${mark.severity}`).join("; ");
  }

  const selected = () => selection && {first: Math.min(selection.anchor, selection.head), last: Math.max(selection.anchor, selection.head)};
  const covers = (range, n) => Boolean(range) && range.first <= n && n <= range.last;
  const markAt = n => readMarks(cells()[1]).find(mark => covers(mark, n));

  // The words stay the same elements while an item is shown, since a finger may be resting on one.
  function layOut(item) {
    shown = item;
    words = split(item.translations[0]);
    const spans = words.map((word, n) => {
      word.spans = [word.text, word.space].map(text => element("span", {}, text));
      for (const span of word.spans) span.dataset.word = n;
      return word.space ? word.spans : word.spans[0];
    });
    words.at(-1).spans[0].lang = "en";
    passage.replaceChildren(...spans.flat());
    passage.classList.toggle("empty", !item.translations[0]);
    passage.dir = item.direction;
    isolateCodes(passage);
    showDocument(item);
    const index = task.items.indexOf(item), differs = other => other.line !== item.line || !item.line;
    const first = task.items.findLastIndex((other, n) => n < index && differs(other)) + 1;
    const end = task.items.findIndex((other, n) => n > index && differs(other));
    const count = (end < 0 ? task.items.length : end) - first;
    part(".turn").textContent = count > 1 ? `Translation ${index - first + 1} of ${count}` : "Translation";
  }

  // The source's neighbours stand around it, and each side scrolls through the rest of the document.
  function showDocument(item) {
    byId("item").querySelectorAll(".context").forEach((side, n) => {
      const text = task.contexts[item.line]?.[n] ?? "";
      isolateCodes(Object.assign(side, {textContent: text, hidden: !text, dir: item.sourceDirection}));
      side.scrollTop = n ? 0 : side.scrollHeight;
    });
    part(".source").classList.toggle("within", Boolean(task.contexts[item.line]?.some(Boolean)));
  }

  function draw(item, [score, errors]) {
    if (item !== shown) layOut(item);
    const marks = readMarks(errors), range = item === task.items[current] ? selected() : null;
    words.forEach(({spans}, n) => spans.forEach((span, isSpace) => {
      const within = each => covers(each, n) && covers(each, n + isSpace), mark = marks.find(within);
      span.className = mark?.severity ?? "";
      span.classList.toggle("ends", mark?.last === n);
      span.classList.toggle("selected", within(range));
      span.classList.toggle("missing", n === missing());
    }));
    for (const button of marking.querySelectorAll("button")) button.disabled = button.name === "undo" ? !earlier.length : !range;
    marking.classList.remove("urgent");
    part(".hint").textContent = !range ? "Select an error’s first word, then its last." : "How serious is this error?";
    const isTooHigh = item === task.items[current] && Number(typed) > slider.max;
    part("output").textContent = isTooHigh ? `${typed} is over ${slider.max}` : score;
    part("output").classList.toggle("bad", isTooHigh);
    slider.value = score || slider.max / 2;
    slider.classList.toggle("unset", !score);
  }

  const redraw = () => draw(task.items[current], cells());

  function select(anchor, head, isOpen) {
    // "Missing" is no part of the text, so it is only ever selected alone.
    selection = anchor === missing() || head === missing() ? {anchor: head, head} : {anchor, head, isOpen};
    cursor = head;
    typed = "";
    redraw();
  }

  function cancel() {
    selection = null;
    redraw();
  }

  // A first tap selects a word or a whole mark, and a second tap extends the selection from that word.
  function tap(n) {
    const mark = markAt(n);
    if (selection?.isOpen) select(selection.anchor, n, n === selection.anchor);
    else if (mark) select(mark.first, mark.last, false);
    else select(n, n, true);
  }

  function drag(n) {
    if (n !== selection.head && n !== missing()) select(selection.anchor, n, n === selection.anchor);
  }

  function step(towardsRight, extend) {
    const change = towardsRight === (passage.dir === "ltr") ? 1 : -1;
    const next = cursor < 0 && change < 0 ? missing() : Math.max(0, Math.min(missing(), cursor + change));
    if (extend && selection) { if (next !== missing()) select(selection.anchor, next, false); }
    else {
      const mark = markAt(next), ends = mark ? [mark.first, mark.last] : [next, next];
      select(...(change > 0 ? ends : ends.reverse()), false);
    }
    words[cursor].spans[0].scrollIntoView({block: "nearest"});
  }

  // The selected words get this severity, or none. The rest of a mark that they overlap stays.
  function mark(severity) {
    const range = selected();
    if (!range) return;
    const others = readMarks(cells()[1])
      .flatMap(each => [{...each, last: Math.min(each.last, range.first - 1)}, {...each, first: Math.max(each.first, range.last + 1)}])
      .filter(each => each.first <= each.last);
    const errors = writeMarks(severity ? [...others, {...range, severity}] : others);
    if (errors !== cells()[1]) earlier.push(cells()[1]);
    selection = null;
    record(cells().with(1, errors));
  }

  function undo() {
    selection = null;
    record(cells().with(1, earlier.pop() ?? cells()[1]));
  }

  function score(value, digits = "") {
    typed = digits;
    say("");
    record(cells().with(0, String(value)));
  }

  // A number that is too high is shown, but is no score, since any part of it would be a guess.
  function enter(digits) {
    score(digits && Number(digits) <= slider.max ? Number(digits) : "", digits);
    part(".scoring").scrollIntoView({block: "nearest"});
  }

  // Digits add up as in a text field, however slowly. Those after a pause start anew only if they do not fit.
  function type(digit) {
    sincePause = (typed && performance.now() - typedAt < TYPING_PAUSE_MS ? sincePause : "") + digit;
    typedAt = performance.now();
    enter(Number(typed + digit) <= slider.max ? typed + digit : sincePause);
  }

  function backspace() {
    if (selection && !typed) return mark("");
    sincePause = (typed || cells()[0]).slice(0, -1);
    enter(sincePause);
  }

  // A selection without a severity would be lost, so the rater must decide first.
  function mayLeave() {
    const range = selected(), existing = range && markAt(range.first);
    if (!range || (existing?.first === range.first && existing.last === range.last)) return true;
    part(".hint").textContent = "First decide on the selection, or cancel it.";
    marking.classList.add("urgent");
    marking.scrollIntoView({block: "nearest"});
    return false;
  }

  function wordAt({clientX, clientY}) {
    const span = document.elementFromPoint(clientX, clientY);
    return span?.parentElement === passage ? Number(span.dataset.word) : null;
  }

  // A finger on the text or the slider may only be scrolling. So it counts once it taps or slides sideways.
  let press = null, isDragging = false, isUndecided = false;
  addEventListener("pointerdown", event => {
    press = event.button || isSettling() ? null : {target: event.target, x: event.clientX, y: event.clientY, word: wordAt(event), selection};
    isDragging = false;
    isUndecided = event.pointerType === "touch";
  }, {capture: true});
  addEventListener("pointermove", event => {
    if (!press) return;
    const sideways = Math.abs(event.clientX - press.x), n = wordAt(event);
    if (sideways > SLIDE_PX && sideways > 2 * Math.abs(event.clientY - press.y)) isUndecided = false;
    if (isUndecided || press.word === null || n === null || (n === press.word && !isDragging)) return;
    if (!isDragging) select(press.word, press.word, true);
    isDragging = true;
    drag(n);
  });
  addEventListener("pointerup", () => { press = null; });
  // The browser has taken the finger over for scrolling or zooming.
  addEventListener("pointercancel", () => {
    if (press && isDragging) { selection = press.selection; redraw(); }
    press = null;
  });
  for (const type of ["touchend", "touchcancel"]) addEventListener(type, () => { isUndecided = false; });
  passage.addEventListener("click", event => { if (!isDragging && wordAt(event) !== null) tap(wordAt(event)); });

  const actions = {cancel, undo};
  for (const button of marking.querySelectorAll("button")) button.addEventListener("click", actions[button.name] ?? (() => mark(button.value)));
  for (const button of byId("item").querySelectorAll(".anchors button")) button.addEventListener("click", () => score(button.value));
  slider.addEventListener("input", () => isUndecided ? redraw() : score(slider.value));
  slider.addEventListener("pointerup", ({clientX}) => {
    const {left, width} = slider.getBoundingClientRect();
    // A tap was held back as a possible scroll, and a mouse click on the very middle fires no input event.
    if (press?.target === slider && isUndecided) slider.value = slider.max * (clientX - left - THUMB_PX / 2) / (width - THUMB_PX);
    if (press?.target === slider) score(slider.value);
    setTimeout(() => byId("item").focus({preventScroll: true}));
  });

  return {
    blank: ["", ""],
    isRated: ([given]) => given !== "",
    open: () => { selection = null; cursor = -1; typed = ""; earlier = []; },
    draw,
    mayLeave,
    keys: {
      ...Object.fromEntries([..."0123456789"].map(digit => [digit, () => type(digit)])),
      arrowleft: event => step(false, event.shiftKey),
      arrowright: event => step(true, event.shiftKey),
      m: () => select(missing(), missing(), false),
      j: () => mark("minor"),
      k: () => mark("major"),
      delete: () => mark(""),
      backspace,
      escape: cancel,
      z: undo,
      enter: () => cells()[0] ? goOn() : say("Give a score first, or skip this item with Next."),
    },
  };
})();
