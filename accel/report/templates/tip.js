// The note beside the pointer. It stays within the window.
const tip = document.getElementById("tip");

function showTip(text, x, y) {
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const { clientWidth, clientHeight } = document.documentElement;
  const fitsBelow = y + 20 + tip.offsetHeight < clientHeight;
  tip.style.left = `${scrollX + Math.max(Math.min(x + 14, clientWidth - tip.offsetWidth - 4), 0)}px`;
  tip.style.top = `${scrollY + (fitsBelow ? y + 16 : Math.max(y - 16 - tip.offsetHeight, 0))}px`;
}
addEventListener("keydown", (event) => event.key === "Escape" && showTip(""));
