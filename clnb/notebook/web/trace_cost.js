import { counted } from "./controls.js";
import { h } from "./dom.js";

const STRIP = { width: 480, height: 78, left: 46, right: 470, floor: 62 };
const MOST_LABELS = 16;

function box(classes, x, y, width, height) {
  return h(`path.${classes}`, { d: `M${x},${y}h${width}v${height}h${-width}z` });
}

function caption(text, x, y, anchor = "middle") {
  return h("text", { x, y, "text-anchor": anchor }, text);
}

/** The number of each unit that each access of a request touches. */
function unitsOf({ offsets, size }, unitBytes) {
  return offsets.flatMap((offset) => {
    const [first, last] = [offset, offset + size - 1].map((byte) => Math.floor(byte / unitBytes));
    return Array.from({ length: last - first + 1 }, (_, i) => first + i);
  });
}

/** A box for each sector that is fetched, filled as far as its bytes are wanted. */
function sectorStrip(request, { sector_bytes }) {
  const wanted = new Map();
  for (const byte of [...new Set(unitsOf(request, 1))].sort((a, b) => a - b)) {
    const sector = Math.floor(byte / sector_bytes);
    wanted.set(sector, (wanted.get(sector) ?? 0) + 1);
  }
  const { left, right, floor } = STRIP;
  const [pitch, height] = [(right - left) / Math.max(wanted.size, 8), 40];
  const stride = Math.ceil((wanted.size * Math.max(2, `${[...wanted.keys()].at(-1)}`.length)) / (3 * MOST_LABELS));
  const boxes = [...wanted].map(([sector, bytes], i) => {
    const [x, width, filled] = [left + i * pitch, pitch * 0.86, (height * bytes) / sector_bytes];
    return [
      box("clnb-slot", x, floor - height, width, height),
      box("clnb-fill", x, floor - filled, width, filled),
      i % stride === 0 && caption(sector, x + width / 2, floor + 13),
    ];
  });
  const used = [...wanted.values()].reduce((a, b) => a + b);
  const summary = `${used} of the ${wanted.size * sector_bytes} bytes are wanted`;
  return [boxes, caption(summary, left, 14, "start"), caption("sector", left - 6, floor + 13, "end")];
}

/** A stack for each bank, with a block for each turn that it must serve. */
function bankStrip(request, action, { bank_count, bank_bytes }) {
  const words = unitsOf(request, bank_bytes);
  const turns = Array(bank_count).fill(0);
  for (const word of action === "atomic" ? words : new Set(words)) turns[word % bank_count] += 1;
  const { left, right, floor } = STRIP;
  const [pitch, rise] = [(right - left) / bank_count, Math.min(12, 48 / Math.max(...turns))];
  const stacks = turns.map((count, bank) => {
    const [x, width] = [left + bank * pitch, pitch * 0.86];
    return [
      box("clnb-slot", x, floor, width, 2),
      Array.from({ length: count }, (_, turn) => box("clnb-fill", x, floor - (turn + 1) * rise, width, rise * (rise > 3 ? 0.85 : 1))),
      count > 1 && caption(count, x + width / 2, floor - count * rise - 3),
      bank % 4 === 0 && caption(bank, x + width / 2, floor + 14),
    ];
  });
  return [stacks, caption("turns", left - 6, floor - 3, "end"), caption("bank", left - 6, floor + 14, "end")];
}

/** What one request costs, in words and as a picture. */
export function requestCost(request, { label, action, address_space, problem }, model) {
  const { cost, least, items } = request;
  const subject = `Line ${label}, warp ${Math.floor(items[0] / model.warp_size)}: ${counted(items.length, action)}`;
  if (!cost) {
    const reason = address_space === "constant" ? "Constant memory is not judged." : "The trace is cut here, so it is not judged.";
    return [h("div", {}, `${subject}. ${reason}`)];
  }
  const isLocal = address_space === "local";
  const amount = isLocal ? `in ${counted(cost, "turn")}` : `in ${counted(cost, "sector")}`;
  const verdict = cost > least ? h("strong.trouble", {}, `⚠ ${problem}`) : h("strong", {}, isLocal ? "✓ no conflict" : "✓ coalesced");
  const strip = isLocal ? bankStrip(request, action, model) : sectorStrip(request, model);
  return [
    h("div", {}, h("span", {}, `${subject} ${amount}`, cost > least && `; ${least} would do`), verdict),
    h(`svg.${cost > least ? "trouble" : ""}`, { viewBox: `0 0 ${STRIP.width} ${STRIP.height}`, "aria-hidden": true }, strip),
  ];
}
