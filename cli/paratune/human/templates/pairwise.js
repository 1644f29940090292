// The form for two translations: one choice between them, or a score for each.
const form = (() => {
  const groups = [...byId("item").querySelectorAll(".choices")];
  const passages = [...byId("item").querySelectorAll(".translation .passage")];
  const isRated = cells => cells.every(Boolean);
  const keys = {arrowleft: () => go(current - 1), arrowright: () => goOn()};
  let asked = 0;  // The next key answers this group of buttons.

  function draw(item, cells) {
    passages.forEach((passage, n) => isolateCodes(Object.assign(passage, {textContent: item.translations[n], dir: item.direction})));
    groups.forEach((group, n) => {
      group.classList.toggle("asked", n === asked);
      for (const button of group.children) button.ariaPressed = button.value === cells[n];
    });
  }

  function answer(group, value) {
    const before = answers.of(task.items[current]), cells = before.with(group, value), number = current + 1;
    asked = (group + 1) % groups.length;
    record(cells);
    // A rater who corrects A's score may want to correct B's too, so the item stays.
    if (isRated(cells) && (!isRated(before) || group === groups.length - 1)) {
      goOn();
      say(`Item ${number}: ${cells.length > 1 ? `${cells[0]} for A, and ${cells[1]} for B` : value === "tie" ? "a tie" : `${value} is better`}.`);
    }
  }

  function press(value) {
    // An early key is a bounce. The next one waits too, or B's score would be taken for A's.
    if (isSettling()) {
      say("That key came too early, and did not count.");
      return settle();
    }
    groups[asked].scrollIntoView({block: "nearest"});
    say("");
    answer(asked, value);
  }

  groups.forEach((group, n) => {
    for (const button of group.children) {
      button.addEventListener("click", () => answer(n, button.value));
      keys[button.value[0].toLowerCase()] = () => press(button.value);
    }
  });
  return {
    blank: groups.map(() => ""),
    isRated,
    open: cells => { asked = Math.max(0, cells.indexOf("")); },
    draw,
    mayLeave: () => true,
    keys,
  };
})();
const practice = null;
