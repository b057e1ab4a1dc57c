// The timeline's lanes. A lane is a list of pieces in order of time. A piece has `parts`, which
// stack: each is a colour and a share of the lane's height. It can `describe` itself, and may have
// `labels`, from the fullest. A stall has the instruction that it `awaits`.
const data = JSON.parse(document.getElementById("data").textContent);
const insns = data.instructions;
const number = (value) => Math.round(value).toLocaleString("en-US");
const lines = (...texts) => texts.filter(Boolean).join("\n");
const endOf = (i) => insns.start[i] + insns.cycles[i];
const MODULES = ["load", "compute", "store"];
const ofModule = MODULES.map((_, module) => [...insns.module.keys()].filter((i) => insns.module[i] === module));
const causes = Object.keys(data.waits).filter((cause) => cause !== "memory");
const programStarts = [...insns.index.keys()].filter((i) => !insns.index[i]);

let operands = [];
const packed = new Blob([Uint8Array.from(atob(data.operands), (letter) => letter.charCodeAt(0))]);
const unpacked = new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).json()
  .then((texts) => (operands = texts));

// How many of `items` pass a test that only the first ones do.
function countWhile(items, passes) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

function nameOf(i) {
  const program = programStarts.length > 1 ? ` of Program ${countWhile(programStarts, (n) => n <= i)}` : "";
  return `instruction ${insns.index[i]}${program}: ${data.texts[insns.mnemonic[i]]}`;
}

function describeInstruction(i) {
  const figures = [
    `cycles ${number(insns.start[i])} to ${number(endOf(i))} (${number(insns.cycles[i])})`,
    insns.bytes[i] && `${number(insns.bytes[i])} bytes`,
    data.waits.memory[i] && `${number(data.waits.memory[i])} cycles stalled for DRAM`,
  ];
  return lines(nameOf(i), data.texts[insns.origin[i]], figures.filter(Boolean).join(", "), operands[i]);
}

// A wait for a module ends with the instruction that gives the token, or frees the accumulators.
function stallPiece(i, cause, begin, end) {
  const others = ofModule[MODULES.indexOf(cause)];
  const awaits = others?.[countWhile(others, (n) => endOf(n) <= end) - 1];
  const describe = () => lines(
    `stalled for ${cause}: cycles ${number(begin)} to ${number(end)} (${number(end - begin)})`,
    `before ${nameOf(i)}`,
    others ? `waits for the end of ${nameOf(awaits)}` : "waits for fetch to bring that instruction from DRAM",
    others && lines(data.texts[insns.origin[awaits]], operands[awaits]),
  );
  return { begin, end, parts: [[`for-${cause}`, 1]], describe, awaits };
}

function modulePieces(instructions) {
  const pieces = [];
  for (const i of instructions) {
    let begin = causes.reduce((cycle, cause) => cycle - data.waits[cause][i], insns.start[i]);
    for (const cause of causes) {
      if (data.waits[cause][i]) pieces.push(stallPiece(i, cause, begin, (begin += data.waits[cause][i])));
    }
    const stalled = data.waits.memory[i] / insns.cycles[i];
    pieces.push({
      begin,
      end: endOf(i),
      parts: [[data.colours[insns.colour[i]], 1 - stalled], ["for-memory", stalled]],
      labels: () => [data.texts[insns.mnemonic[i]]],
      describe: () => describeInstruction(i),
      instruction: i,
    });
  }
  return pieces;
}

function trafficPieces(instructions) {
  return instructions.filter((i) => insns.bytes[i]).map((i) => {
    const share = insns.bytes[i] / insns.cycles[i] / data.bus;
    const describe = () => lines(`${Math.round(100 * share)}% of the bus`, describeInstruction(i));
    return { begin: insns.start[i], end: endOf(i), parts: [["transfer", share]], describe };
  });
}

function bufferPieces({ depth, from, live }) {
  return live.map((count, i) => ({
    begin: from[i],
    end: from[i + 1] ?? data.cycles,
    parts: [["live", count / depth]],
    describe: () => `${number(count)} of ${number(depth)} elements are live`,
  }));
}

// Whatever else is cut from a label, it keeps the number of the layer's row.
function layerLabels({ number, name, short }) {
  const cut = [24, 16, 12, 9, 6].filter((n) => n < short.length).map((n) => `…${short.slice(-n)}`);
  return [...[name, short, ...cut].map((text) => `${number} ${text}`), `${number}`];
}

const layerPieces = data.layers.flatMap((layer) => layer.turns.map(([begin, end]) => ({
  begin,
  end,
  parts: [[layer.bound, 1]],
  labels: () => layerLabels(layer),
  describe: () => lines(layer.name, `layer ${layer.number}, ${number(layer.cycles)} cycles`, layer.advice),
  layer,
})));
const lanes = [
  { name: "layers", height: 20, gap: 8, pieces: layerPieces },
  ...MODULES.map((name, n) => ({ name, height: 38, gap: n < 2 ? 3 : 8, pieces: modulePieces(ofModule[n]) })),
  { name: "DRAM reads", height: 22, gap: 3, pieces: trafficPieces([...ofModule[0], ...ofModule[1]]) },
  { name: "DRAM writes", height: 22, gap: 8, pieces: trafficPieces(ofModule[2]) },
  ...Object.entries(data.buffers).map(([name, buffer]) => (
    { name: `${name} live`, height: 18, gap: 3, pieces: bufferPieces(buffer) }
  )),
];
for (const lane of lanes) {
  lane.pieces = lane.pieces.filter((piece) => piece.end > piece.begin).sort((a, b) => a.begin - b.begin);
}
