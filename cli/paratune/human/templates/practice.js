// Teaches a new rater the form. For that time the lessons stand in for the items, and nothing is stored.
const practice = (() => {
  // A step is done once its `word` has that `severity`, or once the score is within `range`.
  const LESSONS = [
    {source: "The museum opens at nine on weekdays.", translation: "On weekdays, the museum opens at nine.", steps: [
      {say: "This translation has no errors, so mark nothing. Give it a score near 100.", range: [85, 100]}]},
    {source: "She has lived here for three years.", translation: "She have lived here for three years.", steps: [
      {say: "“have” is a slip that misleads nobody. Select the word, and choose Minor.", word: "have", severity: "minor"},
      {say: "The meaning is all there. Give a score from 66 to 95.", range: [66, 95]}]},
    {source: "Take two tablets a day, and do not drive.", translation: "Take ten tablets a day.", steps: [
      {say: "“ten” misleads the reader. Mark it as Major.", word: "ten", severity: "major"},
      {say: "The warning about driving is left out. Select “missing”, and choose Major.", word: "missing", severity: "major"},
      {say: "Much of the meaning is lost. Give a score of 50 or less.", range: [0, 50]}]},
    {source: "The shop is open on Sundays.", translation: "The store is closed on Sundays.", marks: "4-9 major; 13-19 minor", steps: [
      {say: "Correct these marks. “store” is right: select it, and choose No error.", word: "store", severity: ""},
      {say: "“closed” says the opposite. Select it, and choose Major. Undo takes back any change.", word: "closed", severity: "major"},
      {say: "Give a score of 50 or less.", range: [0, 50]}]},
  ].map(lesson => ({...lesson, translations: [lesson.translation], direction: "ltr", sourceDirection: "ltr"}));
  const items = task.items;
  let own = null;  // The rater's real answers, while the practice lasts.

  function isDone({word, severity, range}, {translation}, [score, errors]) {
    if (range) return score !== "" && range[0] <= Number(score) && Number(score) <= range[1];
    const mark = errors.split("; ").map(each => each.split(" ")).find(([place]) => {
      const [start, end] = place.split("-").map(Number), at = translation.indexOf(word);
      return place === word || (start <= at && at < end);
    });
    return (mark?.[1] ?? "") === severity;
  }

  const progress = () => LESSONS[current].steps.map(step => isDone(step, LESSONS[current], answers.of(LESSONS[current])));

  function begin() {
    const given = new Map();
    [own, task.items] = [answers, LESSONS];
    answers = {
      name: own.name,
      of: lesson => given.get(lesson) ?? ["", lesson.marks ?? ""],
      set: (lesson, cells) => given.set(lesson, cells),
      recall() {}, isUnsaved: () => false, countRated: () => 0,
    };
    document.body.classList.add("practising");
    show(0);
  }

  function end() {
    [answers, task.items, own] = [own, items, null];
    answers.setPractised();
    document.body.classList.remove("practising");
    resume();
    say("The practice is over. From here on, your answers count.");
  }

  function draw() {
    const done = progress();
    if (done.every(Boolean)) say("That is right. Go on with Next.");
    byId("place").textContent = `Practice ${current + 1} of ${LESSONS.length}`;
    byId("next").classList.toggle("primary", done.every(Boolean));
    byId("steps").replaceChildren(...LESSONS[current].steps.map((step, n) => element("li", {className: done[n] ? "good" : ""}, step.say)));
  }

  function goOn() {
    if (!form.mayLeave()) return;
    if (!progress().every(Boolean)) say(`Not yet. ${LESSONS[current].steps[progress().indexOf(false)].say}`);
    else if (current + 1 < LESSONS.length) show(current + 1);
    else end();
  }

  byId("skip").addEventListener("click", end);
  byId("practise").addEventListener("click", () => form.mayLeave() && begin());
  return {isOn: () => own !== null, begin, draw, goOn};
})();
