// Drawing the lanes: the cycles of `view`, with a frame around the piece that is pinned.
const GUTTER = 92, AXIS = 20;
const canvas = document.getElementById("timeline"), pen = canvas.getContext("2d");
const style = getComputedStyle(document.documentElement);
const colour = (name) => style.getPropertyValue(`--${name}`);
const stacking = ["array", "alu", "transfer", "overhead", "live", "reads", "writes", "for-memory",
  ...causes.map((cause) => `for-${cause}`)];
const fullHeight = lanes.reduce((top, lane) => (lane.top = top) + lane.height + lane.gap, AXIS);
const view = { begin: 0, cycles: data.cycles };
let pinned = null; // a lane and one of its pieces

const plotWidth = () => Math.max(canvas.clientWidth - GUTTER, 1);
const xOf = (cycle, width) => ((cycle - view.begin) * width) / view.cycles;
const isInView = (piece) => piece.end > view.begin && piece.begin < view.begin + view.cycles;

function draw() {
  canvas.style.height = `${fullHeight}px`;
  const width = plotWidth();
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = fullHeight * devicePixelRatio;
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, GUTTER * devicePixelRatio, 0);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  drawAxis(width);
  for (const lane of lanes) {
    pen.fillStyle = colour("ink");
    pen.fillText(lane.name, -GUTTER, lane.top + lane.height / 2);
    pen.fillStyle = colour("track");
    pen.fillRect(0, lane.top, width, lane.height);
    const visible = lane.pieces.filter(isInView);
    drawShares(lane, visible, width);
    drawLabels(lane, visible, width);
  }
  if (pinned && isInView(pinned.piece)) drawFrame(pinned, width);
}

function drawAxis(width) {
  const room = pen.measureText(number(view.begin + view.cycles)).width + 30;
  const least = Math.max((room * view.cycles) / width, 1), power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((digit) => digit * power).find((each) => each >= least);
  pen.fillStyle = colour("faint");
  for (let n = Math.ceil(view.begin / step); n * step < view.begin + view.cycles; n++) {
    const x = xOf(n * step, width), text = number(n * step);
    pen.fillRect(x, 2, 1, AXIS - 4);
    if (x + 4 + pen.measureText(text).width <= width) pen.fillText(text, x + 4, AXIS / 2 - 1);
  }
}

// A column of pixels shows the average over its cycles, so that no stall is lost at any zoom.
function drawShares(lane, pieces, width) {
  const shares = Object.fromEntries(stacking.map((name) => [name, new Float32Array(width)]));
  for (const piece of pieces) {
    const left = Math.max(xOf(piece.begin, width), 0), right = Math.min(xOf(piece.end, width), width);
    for (let x = Math.floor(left); x < right; x++) {
      const covered = Math.min(right, x + 1) - Math.max(left, x);
      for (const [name, share] of piece.parts) shares[name][x] += covered * share;
    }
  }
  const filled = new Float32Array(width);
  for (const name of stacking) {
    pen.fillStyle = colour(name);
    shares[name].forEach((share, x) => {
      const height = Math.min(share * lane.height, lane.height - filled[x]);
      if (height > 0) pen.fillRect(x, lane.top + lane.height - (filled[x] += height), 1, height);
    });
  }
}

// Black or white, whichever has the more contrast with a colour like #1f5fa8.
function inkOn(background) {
  const [r, g, b] = background.match(/\w\w/g).map((digits) => (parseInt(digits, 16) / 255) ** 2.2);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b > 0.18 ? "#000" : "#fff";
}

// A label lies on a plate of its piece's first colour, since a stall's colour may reach down to it.
function drawLabels(lane, pieces, width) {
  for (const { begin, end, labels, parts } of pieces) {
    const left = Math.max(xOf(begin, width), 0), room = Math.min(xOf(end, width), width) - left;
    if (!labels || room < 6) continue;
    pen.fillStyle = colour("paper");
    pen.fillRect(Math.round(xOf(end, width)) - 1, lane.top, 1, lane.height);
    const text = labels().find((each) => pen.measureText(each).width < room - 7);
    if (!text) continue;
    const plate = colour(parts[0][0]), bottom = lane.top + lane.height;
    pen.fillStyle = plate;
    pen.fillRect(left, bottom - 16, pen.measureText(text).width + 6, 16);
    pen.fillStyle = inkOn(plate);
    pen.fillText(text, left + 3, bottom - 9);
  }
}

function drawFrame({ lane, piece }, width) {
  const left = Math.max(xOf(piece.begin, width), 0), right = Math.min(xOf(piece.end, width), width - 1);
  pen.strokeStyle = colour("ink");
  pen.lineWidth = 2;
  pen.strokeRect(left, lane.top - 1, Math.max(right - left, 1), lane.height + 2);
}
