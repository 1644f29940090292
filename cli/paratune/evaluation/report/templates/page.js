"use strict";
// Keeps the tags and placeholders of a filled .passage in one piece, running from left to right.
// It adds only empty elements, so the passage keeps its text and its marks. direction.py lists the codes.
const isolateCodes = (() => {
  const codes = JSON.parse(document.body.dataset.codes).sort((a, b) => b.length - a.length);
  const pattern = new RegExp(codes.map(code => code.replace(/\W/g, "\\$&")).join("|") || "(?!)", "g");

  function insert(passage, offset, className) {
    const nodes = document.createTreeWalker(passage, NodeFilter.SHOW_TEXT), isEnd = className === "code-end";
    while (offset >= nodes.nextNode().length + isEnd) offset -= nodes.currentNode.length;
    nodes.currentNode.splitText(offset).before(Object.assign(document.createElement("i"), {className}));
  }

  return passage => {
    for (const {0: code, index} of passage.textContent.matchAll(pattern)) {
      insert(passage, index, "code-start");
      insert(passage, index + code.length, "code-end");
    }
    passage.normalize();
    return passage;
  };
})();

// A table that needs no scrolling of its own keeps its headings at the top of the window.
addEventListener("DOMContentLoaded", () => {
  for (const pane of document.querySelectorAll(".scroll")) {
    const measure = () => pane.classList.toggle("fits", pane.firstElementChild.offsetWidth <= pane.offsetWidth);
    new ResizeObserver(measure).observe(pane.parentElement);
  }
});

// Paper cannot be unfolded, so the folded sections are opened for the printer and closed afterwards.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  for (const section of folded) section.open = true;
  addEventListener("afterprint", () => folded.forEach(section => { section.open = false; }), {once: true});
});
