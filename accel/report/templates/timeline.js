// Moving about in the timeline, and pinning a piece of it. `address.view` has the first cycle and
// the end, and `address.pin` the numbers of a lane and of its piece.
const FEWEST_CYCLES = 20, COMPUTE = lanes[2];
const element = (id) => document.getElementById(id);
const middle = () => view.begin + view.cycles / 2;
const cycleAt = (x) => view.begin + ((x - canvas.getBoundingClientRect().left - GUTTER) * view.cycles) / plotWidth();
const pieceNear = (lane, cycle) => lane.pieces[Math.max(countWhile(lane.pieces, (p) => p.begin <= cycle) - 1, 0)];
let pointer = null; // where it is in the window, while it is over the timeline

function pointedAt() {
  if (!pointer) return null;
  const cycle = cycleAt(pointer.x), y = pointer.y - canvas.getBoundingClientRect().top;
  const lane = cycle >= view.begin && lanes.find(({ top, height }) => top <= y && y < top + height);
  const piece = lane && lane.pieces.findLast((p) => p.begin <= cycle && cycle < p.end);
  return piece ? { lane, piece } : null;
}

const refreshTip = () => showTip(pointedAt()?.piece.describe(), pointer?.x, pointer?.y);

function refresh() {
  element("view").value = `cycles ${number(view.begin)} to ${number(view.begin + view.cycles)}`;
  draw();
  if (pointer) refreshTip();
  const text = pinned?.piece.describe() ?? "";
  if (element("details").textContent !== text) element("details").textContent = text;
  element("pin-place").value = pinned ? `${pinned.lane.name} lane${isInView(pinned.piece) ? "" : ", out of view"}` : "";
  element("follow").hidden = pinned?.piece.awaits === undefined;
  element("to-row").hidden = !pinned?.piece.layer;
}

function setView(begin, cycles) {
  view.cycles = Math.min(Math.max(cycles, FEWEST_CYCLES), data.cycles);
  view.begin = Math.min(Math.max(begin, 0), data.cycles - view.cycles);
}

const placeInAddress = () => ({
  view: view.cycles < data.cycles && `${Math.round(view.begin)}-${Math.round(view.begin + view.cycles)}`,
  pin: pinned && `${lanes.indexOf(pinned.lane)}-${pinned.lane.pieces.indexOf(pinned.piece)}`,
});

restorers.push(() => {
  const pair = (text) => text?.match(/^(\d+)-(\d+)$/)?.slice(1).map(Number);
  const [begin, end] = pair(address.view) ?? [0, data.cycles], [lane, piece] = pair(address.pin) ?? [];
  setView(begin, end - begin);
  pinned = lanes[lane]?.pieces[piece] ? { lane: lanes[lane], piece: lanes[lane].pieces[piece] } : null;
  refresh();
});

function settle(isStream = false) {
  remember(placeInAddress(), isStream);
  refresh();
}

function zoom(factor, around = middle()) {
  const cycles = Math.max(view.cycles * factor, FEWEST_CYCLES);
  setView(around - ((around - view.begin) * cycles) / view.cycles, cycles);
}

function pin(lane, piece) {
  if (!piece) return;
  pinned = { lane, piece };
  if (!isInView(piece)) setView((piece.begin + piece.end - view.cycles) / 2, view.cycles);
}

const pinMiddle = () => pin(COMPUTE, pieceNear(COMPUTE, middle()));

function pinAlong(step) {
  const { lane, piece } = pinned;
  pin(lane, lane.pieces[lane.pieces.indexOf(piece) + step]);
}

function pinAcross(step) {
  const filled = lanes.filter((lane) => lane.pieces.length), lane = filled[filled.indexOf(pinned.lane) + step];
  const { begin, end } = pinned.piece;
  if (lane) pin(lane, pieceNear(lane, (Math.max(begin, view.begin) + Math.min(end, view.begin + view.cycles)) / 2));
}

function zoomToPinned() {
  const { begin, end } = pinned.piece, cycles = Math.max(3 * (end - begin), FEWEST_CYCLES);
  setView((begin + end - cycles) / 2, cycles);
}

function followPinned() {
  const i = pinned.piece.awaits, lane = lanes[1 + insns.module[i]];
  if (lane) pin(lane, pieceNear(lane, insns.start[i]));
}

// Each changes the view or the pin. Back undoes those that leap.
const onPinned = (action) => () => (pinned ? action() : pinMiddle());
const actions = {
  "zoom-in": () => zoom(0.5),
  "zoom-out": () => zoom(2),
  "zoom-all": () => setView(0, data.cycles),
  left: () => setView(view.begin - view.cycles / 5, view.cycles),
  right: () => setView(view.begin + view.cycles / 5, view.cycles),
  up: onPinned(() => pinAcross(-1)),
  down: onPinned(() => pinAcross(1)),
  previous: onPinned(() => pinAlong(-1)),
  next: onPinned(() => pinAlong(1)),
  "zoom-to": onPinned(zoomToPinned),
  follow: onPinned(followPinned),
  unpin: () => (pinned = null),
};
const leaps = ["zoom-all", "zoom-to", "follow"];
const keys = { "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "zoom-all", arrowleft: "left",
  arrowright: "right", arrowup: "up", arrowdown: "down", p: "previous", n: "next", enter: "zoom-to",
  w: "follow", escape: "unpin" };

function act(name, isStream = false) {
  actions[name]();
  if (leaps.includes(name) && !isStream) jump(placeInAddress());
  else settle(isStream);
}

for (const name in actions) {
  element(name)?.addEventListener("click", ({ target }) => {
    act(name);
    if (!target.checkVisibility()) canvas.focus();
  });
}
element("to-row").addEventListener("click", () => showRow(pinned.piece.layer.id));
element("time").addEventListener("keydown", (event) => {
  const name = keys[event.key.toLowerCase()];
  const isForOthers = event.ctrlKey || event.metaKey || event.altKey
    || (event.key === "Enter" && event.target !== canvas);
  if (!name || isForOthers) return;
  event.preventDefault();
  act(name, event.repeat);
  if (!event.target.checkVisibility()) canvas.focus();
});

let drag = null; // where the pointer went down, the cycle there, and whether it has moved since
canvas.addEventListener("pointerdown", (event) => {
  if (event.button) return;
  pointer = { x: event.clientX, y: event.clientY };
  drag = { x: pointer.x, cycle: cycleAt(pointer.x), moved: false };
  canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("pointermove", (event) => {
  pointer = { x: event.clientX, y: event.clientY };
  if (drag && (drag.moved ||= Math.abs(pointer.x - drag.x) > 3)) {
    setView(view.begin + drag.cycle - cycleAt(pointer.x), view.cycles);
    settle(true);
  } else refreshTip();
});
canvas.addEventListener("pointerup", () => {
  if (drag && !drag.moved) pinned = pointedAt();
  settle();
});
canvas.addEventListener("lostpointercapture", () => (drag = null));
canvas.addEventListener("pointerleave", () => {
  pointer = null;
  refreshTip();
});

// The wheel alone scrolls the page. Browsers report a pinch as the wheel with Ctrl.
canvas.addEventListener("wheel", (event) => {
  const { deltaX, deltaY, shiftKey } = event;
  const sideways = Math.abs(deltaX) > Math.abs(deltaY) ? deltaX : shiftKey && deltaY;
  if (event.ctrlKey || event.metaKey) zoom(Math.exp(deltaY / 300), cycleAt(event.clientX));
  else if (sideways) setView(view.begin + (sideways * view.cycles) / plotWidth(), view.cycles);
  else return;
  event.preventDefault();
  settle(true);
}, { passive: false });

table.addEventListener("click", ({ target }) => {
  if (!target.closest("[data-layer]")) return;
  const row = rowAt(target), own = lanes[0].pieces.filter((piece) => piece.layer.id === row);
  setView(own[0].begin, own.at(-1).end - own[0].begin);
  pin(lanes[0], own[0]);
  jump({ row, ...placeInAddress() });
  element("time").scrollIntoView();
  canvas.focus({ preventScroll: true });
});

addEventListener("scroll", () => pointer && refreshTip());
new ResizeObserver(([{ contentRect }]) => Math.abs(contentRect.width * devicePixelRatio - canvas.width) > 2 && draw())
  .observe(canvas);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
unpacked.then(() => pinned && refresh());
