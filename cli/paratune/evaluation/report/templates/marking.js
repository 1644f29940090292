// Finds the spans of a text that a search matches, and those that differ from another text.
// A span is [start, end] in the text's own offsets.
const LONGEST_DIFF = 1e6; // Lines that need a larger table than this are shown without differences.
const words = new Intl.Segmenter(undefined, {granularity: "word"});
const letters = new Intl.Segmenter(undefined, {granularity: "grapheme"});
// People often leave these out: accents, Hebrew points, Arabic vowel signs and the soft hyphen.
const OPTIONAL = "[\\u0300-\\u036f\\u0591-\\u05bd\\u05bf\\u05c1\\u05c2\\u0640\\u064b-\\u065f\\u0670\\u00ad]*";
// These make another letter of the one before: kana's voicing marks, and Hangul's last consonants.
const NOT_CONTINUED = "(?![\\u3099\\u309a\\u11a8-\\u11ff])";

// Splits every accent from its letter, so that both ways of typing it look alike.
const plain = text => text.normalize("NFKD").replace(/[‘’]/g, "'");

// The pattern is for plain texts. It demands the accents that the query has, and allows others.
function patternOf(query) {
  const parts = plain(query).match(/\s+|./gsu).map(part => part.trim() ? `\\u{${part.codePointAt(0).toString(16)}}` : "\\s+");
  return new RegExp(parts.map(part => part + OPTIONAL).join("") + NOT_CONTINUED, "giu");
}

function matches(text, pattern) {
  if (!pattern) return [];
  const whole = [...letters.segment(text)], parts = whole.map(letter => plain(letter.segment));
  const origins = whole.flatMap((letter, n) => Array(parts[n].length).fill(letter));
  return [...parts.join("").matchAll(pattern)].map(found => {
    const last = origins[found.index + found[0].length - 1];
    return [origins[found.index].index, last.index + last.segment.length];
  });
}

// Returns, for each of the two texts, the words outside their longest common subsequence.
function differences(...texts) {
  const [a, b] = texts.map(text => [...words.segment(text)]);
  if (a.length * b.length > LONGEST_DIFF) return [[], []];
  const common = Array.from({length: a.length + 1}, () => new Uint16Array(b.length + 1));
  const worth = a.map(word => word.segment.trim() ? 3 : 1); // Matching words matters more than matching spaces.
  const paired = (i, j) => a[i].segment === b[j].segment ? common[i + 1][j + 1] + worth[i] : -1;
  for (let i = a.length - 1; i >= 0; i--)
    for (let j = b.length - 1; j >= 0; j--) common[i][j] = Math.max(paired(i, j), common[i + 1][j], common[i][j + 1]);
  const left = [], right = [], span = word => [word.index, word.index + word.segment.length];
  for (let i = 0, j = 0; i < a.length || j < b.length;) {
    if (i < a.length && j < b.length && common[i][j] === paired(i, j)) { i++; j++; }
    else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) left.push(span(a[i++]));
    else right.push(span(b[j++]));
  }
  return [left, right];
}

// Returns the text as nodes. Where a match overlaps a difference, the match is shown.
function marked(text, matching, differing = [], errors = []) {
  const kinds = Array(text.length).fill("");
  for (const [start, end] of differing) kinds.fill("differs", start, end);
  for (const [start, end] of matching) kinds.fill("match", start, end);
  for (const [quoted] of errors) {
    const start = text.indexOf(quoted);
    for (let n = start; start >= 0 && n < start + quoted.length; n++) kinds[n] += " error";
  }
  const nodes = [];
  for (let start = 0, end = 1; start < text.length; end++) {
    if (kinds[end] === kinds[start]) continue;
    const piece = text.slice(start, end);
    nodes.push(kinds[start] ? Object.assign(document.createElement("mark"), {className: kinds[start].trim(), textContent: piece}) : piece);
    start = end;
  }
  return nodes;
}
