// The view is kept in the address, as in #layer-7&sort=-4, so that Reload, Back and links keep it.
// The first word is the chosen row.
const address = {};
const restorers = []; // each makes a part of the page show what `address` says
let pending;

function written() {
  const { row = "", ...rest } = address;
  const pairs = Object.entries(rest).filter(([, value]) => value).map((pair) => pair.join("="));
  return `#${[row, ...pairs].join("&")}`;
}

function flush() {
  clearTimeout(pending);
  history.replaceState(null, "", written());
}

// Browsers allow only so many changes of address a second, so a stream of them is written at its end.
function remember(changes, isStream = false) {
  Object.assign(address, changes);
  clearTimeout(pending);
  if (isStream) pending = setTimeout(flush, 150);
  else flush();
}

// A step that Back undoes.
function jump(changes) {
  flush();
  const before = written();
  Object.assign(address, changes);
  if (written() !== before) history.pushState(null, "", written());
  restore();
}

function restore() {
  clearTimeout(pending);
  const [row, ...pairs] = location.hash.slice(1).split("&");
  for (const key in address) delete address[key];
  Object.assign(address, { row }, Object.fromEntries(pairs.map((pair) => pair.split("=", 2))));
  for (const restorer of restorers) restorer();
}
addEventListener("popstate", restore);
