"use strict";
// A click on a heading sorts its table from the best down, and shows that column's clusters. A row without a score goes last.
function sortBy(button) {
  const heading = button.closest("th"), body = heading.closest("table").tBodies[0];
  const merit = row => Number(row.cells[heading.cellIndex].dataset.merit ?? -Number.MAX_VALUE);
  body.append(...[...body.rows].sort((a, b) => merit(b) - merit(a)));
  for (const cell of body.querySelectorAll(".cluster")) {
    const row = cell.parentElement, before = row.previousElementSibling?.querySelector(".cluster");
    cell.textContent = row.cells[heading.cellIndex].dataset.cluster ?? "";
    row.classList.toggle("apart", Boolean(before) && before.textContent !== cell.textContent);
  }
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", heading.dataset.order);
}
for (const button of document.querySelectorAll(".sort")) {
  button.addEventListener("click", () => sortBy(button));
  button.addEventListener("keydown", event => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    sortBy(button);
  });
}
