// Dots and rows lead to each other. Both name their row in `data-point`.
const partsOf = (row) => [...document.querySelectorAll(`[data-point="${CSS.escape(row ?? "")}"]`)];
const dotsOf = (row) => partsOf(row).filter((part) => part.matches("circle"));
const rowAt = (target) => (target.closest("[data-point]") ?? target.closest("svg a")?.firstChild)?.dataset.point;

function mark(name, row) {
  for (const each of document.querySelectorAll(`.${name}`)) each.classList.remove(name);
  for (const each of partsOf(row)) each.classList.add(name);
}

function light({ target }) {
  mark("lit", rowAt(target));
  const dot = target.closest("svg a"), box = dot?.getBoundingClientRect();
  showTip(dot?.ariaLabel, box?.right, box?.top);
}
document.addEventListener("pointerover", light);
document.addEventListener("focusin", light);

function showRow(row) {
  jump({ row });
  const element = document.getElementById(row);
  table.parentElement.scrollIntoView({ block: "nearest" });
  element.scrollIntoView({ block: "center", inline: "start" });
  element.querySelector("a, [data-layer]")?.focus({ preventScroll: true });
}

function showDot(row) {
  jump({ row });
  const [dot] = dotsOf(row);
  dot.ownerSVGElement.scrollIntoView({ block: "center" });
  dot.parentElement.focus({ preventScroll: true });
}

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-to-dot]")) showDot(rowAt(event.target));
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  event.preventDefault();
  showRow(link.getAttribute("href").slice(1));
});

// A ring finds the chosen dot in a crowd, and the table scrolls to its row.
restorers.push(() => {
  mark("chosen", address.row);
  for (const ring of document.querySelectorAll(".ring")) {
    const dot = ring.parentElement.querySelector("circle.chosen");
    const radius = dot ? dot.r.baseVal.value + 5 : 0;
    const place = { cx: dot?.cx.baseVal.value ?? 0, cy: dot?.cy.baseVal.value ?? 0, rx: radius, ry: radius };
    for (const [name, value] of Object.entries(place)) ring.setAttribute(name, value);
  }
  const row = table.querySelector("tr.chosen"), box = table.parentElement;
  const down = row && row.offsetTop - box.scrollTop;
  if (row && (down < 0 || down > box.clientHeight)) box.scrollTop = row.offsetTop - box.clientHeight / 2;
});
