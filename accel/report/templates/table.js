// Sorting a table by a click on a heading. `address.sort` counts columns from 1, and is negative
// for the largest first.
const table = document.querySelector("table.sortable");
const headings = [...table.tHead.rows[0].cells], rows = [...table.tBodies[0].rows];
const byText = new Intl.Collator("en", { numeric: true }).compare;
let sortedBy = 0;

function sort() {
  const wanted = headings[Math.abs(address.sort) - 1] ? Number(address.sort) : 0;
  if (wanted === sortedBy) return;
  sortedBy = wanted;
  const column = Math.abs(wanted) - 1, sign = Math.sign(wanted);
  const order = sign > 0 ? "ascending" : "descending";
  for (const [at, heading] of headings.entries()) heading.ariaSort = at === column ? order : null;
  const compare = (a, b) => (
    "value" in a.dataset ? a.dataset.value - b.dataset.value : byText(a.textContent, b.textContent)
  );
  const sorted = rows.toSorted((a, b) => sign && sign * compare(a.cells[column], b.cells[column]));
  table.tBodies[0].append(...sorted);
}

for (const [column, heading] of headings.entries()) {
  heading.addEventListener("click", () => {
    const first = heading.classList.contains("number") && column ? -(column + 1) : column + 1;
    remember({ sort: sortedBy === first ? -first : first });
    sort();
    table.parentElement.scrollTop = 0;
  });
}
restorers.push(sort);
