// Only a page of segments is ever in the document, so their number does not slow it down.
const PAGE = 25;
const byId = id => document.getElementById(id);
const counted = number => number.toLocaleString("en");
const {references, sourceLang, targetLang} = byId("list").dataset;
const referenceNames = JSON.parse(references);
let segments = [], found = [], pattern = null;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), {className});
  made.append(...children);
  return made;
}

const nameOf = side => byId("names").content.children[side.index].cloneNode(true);

// Reads the menus: the two systems, and the measure that judges them.
function chosen() {
  const sides = ["left", "right"].map(id => byId(id).selectedOptions[0]), measure = byId("measure").selectedOptions[0];
  const score = (segment, side) => segment.scores[measure.index]?.[side.index] ?? NaN;
  // The lead of the first system is NaN where one of the two has no score.
  const lead = segment => measure.dataset.sign * (score(segment, sides[0]) - score(segment, sides[1]));
  return {sides, measure, score, lead};
}

// Each error is [the words that a judge quotes, its category, its severity].
const errorsOf = (segment, side) => Object.values(segment.errors ?? {}).flatMap(bySystem => bySystem[side.index]);

function passage(label, text, dir, lang, differing, errors = []) {
  const content = isolateCodes(element("span", "passage", ...marked(text, matches(text, pattern), differing, errors)));
  const listed = errors.map(([quoted, category, severity]) => element("li", "",
    element("b", severity === "minor" ? "warn" : "bad", severity), " ", ...marked(category, matches(category, pattern)),
    ...(quoted ? [": ", Object.assign(isolateCodes(element("bdi", "", quoted)), {dir})] : [])));
  return element("div", "line", element("span", "label", ...label), Object.assign(content, {dir, lang}),
    ...(errors.length ? [element("ul", "errors", ...listed)] : []));
}

function drawn(segment) {
  const {sides, measure, score, lead} = chosen(), {title, decimals} = measure.dataset;
  const texts = sides.map(side => segment.outputs[side.index]), differing = differences(...texts);
  const outputs = sides.map((side, n) => {
    const value = score(segment, side), wins = lead(segment) * (n ? -1 : 1) > 0;
    const figure = isNaN(value) ? [] : [element("span", wins ? "score good" : "score", `${title} ${value.toFixed(decimals)}`)];
    return passage([nameOf(side), ...figure], texts[n], segment.direction, targetLang, differing[n], errorsOf(segment, side));
  });
  const place = segment.place ? [" ", element("bdi", "", ...marked(segment.place, matches(segment.place, pattern)))] : [];
  return element("article", "segment",
    element("small", "", `#${segment.number}`, ...place),
    ...(segment.source === null ? [] : [passage(["source"], segment.source, segment.sourceDirection, sourceLang)]),
    ...segment.references.flatMap((each, n) => (each ?? []).map(text => passage([referenceNames[n]], text, segment.direction, targetLang))),
    element("div", "sides", ...outputs.slice(sides[0].index === sides[1].index ? 1 : 0)));
}

function showMore() {
  const list = byId("list");
  list.append(...found.slice(list.childElementCount, list.childElementCount + PAGE).map(drawn));
  const rest = found.length - list.childElementCount;
  byId("more").hidden = byId("rest").hidden = !rest;
  byId("rest").textContent = `${counted(rest)} more of them are not shown.`;
}

// Counts the wins among all that the search finds, whichever of them the list then shows.
function showTally(matching, query) {
  const {sides, measure, lead} = chosen(), leads = matching.map(lead).filter(each => !isNaN(each));
  byId("tally").hidden = sides[0].index === sides[1].index || !leads.length;
  const parts = [
    ["left", leads.filter(each => each > 0).length, ["won by ", nameOf(sides[0])]],
    ["tied", leads.filter(each => each === 0).length, ["tied"]],
    ["right", leads.filter(each => each < 0).length, ["won by ", nameOf(sides[1])]],
  ];
  const scope = `${counted(leads.length)} scored segment${leads.length === 1 ? "" : "s"}${query && ` with “${query}”`}`;
  byId("tally").replaceChildren(
    element("small", "", `By each segment's ${measure.text}, in ${scope}`),
    element("div", "shares", ...parts.map(([kind, count]) => Object.assign(element("i", kind), {style: `flex: ${count}`}))),
    element("div", "counts", ...parts.map(([kind, count, label]) => element("span", kind, element("b", "", counted(count)), " ", ...label))));
}

function search() {
  const {sides: [left, right], lead} = chosen(), query = byId("query").value.trim(), order = byId("order").value;
  const number = Number(query.match(/^#(\d+)$/)?.[1]), isNumber = number >= 1 && number <= segments.length;
  pattern = query && !isNumber ? patternOf(query) : null;
  const has = text => plain(text ?? "").search(pattern) >= 0;
  const shown = each => [each.place, each.source, ...each.references.flat(),
    ...[left, right].flatMap(side => [each.outputs[side.index], ...errorsOf(each, side).map(([, category]) => category)])];
  const matching = isNumber ? [segments[number - 1]] : segments.filter(each => !pattern || shown(each).some(has));
  const gain = each => order === "left" ? lead(each) : -lead(each);
  if (order === "all") found = matching;
  else if (order === "different") found = matching.filter(({outputs}) => outputs[left.index] !== outputs[right.index]);
  else found = matching.filter(each => gain(each) > 0).sort((x, y) => gain(y) - gain(x));
  showTally(matching, isNumber ? "" : query);
  byId("count").textContent = `${counted(found.length)} of ${counted(segments.length)} segments`;
  byId("list").replaceChildren();
  showMore();
}

async function start() {
  const packed = atob(byId("list").dataset.segments), bytes = new Uint8Array(packed.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = packed.charCodeAt(i);
  segments = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  segments.forEach((segment, index) => { segment.number = index + 1; });
  byId("controls").addEventListener("input", search);
  byId("controls").addEventListener("submit", event => event.preventDefault());
  byId("more").addEventListener("click", showMore);
  for (const link of document.querySelectorAll("[data-query]")) link.addEventListener("click", () => {
    byId("query").value = link.dataset.query;
    byId("order").value = "all";
    search();
  });
  search();
}
start();
