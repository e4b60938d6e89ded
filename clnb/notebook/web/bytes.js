import { counted } from "./controls.js";
import { h, names } from "./dom.js";

const ROW_BYTES = 16; // the widest alignment that uniform buffers ask for

/** A struct's bytes in rows, with its fields and its padding. */
export function drawStrip(strip, kernel) {
  const rows = new Map();
  for (const segment of strip.segments) {
    const end = segment.offset + segment.size;
    for (let at = segment.offset; at < end; ) {
      const column = at % ROW_BYTES;
      // A field that fills many rows is drawn in one.
      const wholeRows = column ? 0 : Math.floor((end - at) / ROW_BYTES);
      const size = wholeRows ? wholeRows * ROW_BYTES : Math.min(end - at, ROW_BYTES - column);
      if (!column) rows.set(at, []);
      rows.get(at - column).push(bytePiece(segment, size, at > segment.offset, kernel));
      at += size;
    }
  }
  const ruler = Array.from({ length: ROW_BYTES }, (_, i) => h("span.clnb-tick", {}, `+${i}`));
  const ends = [...rows.keys(), strip.size].slice(1);
  const rowName = (offset, i) => (ends[i] - offset > ROW_BYTES ? `${offset}–${ends[i] - 1}` : offset);
  const padding = strip.padding ? `, ${strip.padding} of them padding` : "";
  return h(
    "section",
    {},
    h("h4", {}, strip.title, h("span.clnb-faint", {}, counted(strip.size, "byte") + padding)),
    h(
      "div.clnb-bytes",
      {},
      h("span"),
      ruler,
      [...rows].map(([offset, pieces], i) => [h("span.clnb-offset", {}, rowName(offset, i)), pieces]),
    ),
  );
}

function bytePiece({ label, type, offset, size, argument, family }, shown, isContinued, kernel) {
  const width = Math.min(shown, ROW_BYTES);
  const title = `${label ?? "padding"}: ${counted(size, "byte")} at offset ${offset}`;
  const attributes = { title, style: `grid-column: span ${width}` };
  if (!label) return h("span.clnb-padding", attributes, h("small", {}, width > 1 ? "padding" : "pad"));
  const detail = width > 2 ? `${type} · ${counted(size, "byte")}` : type;
  const text = [h("b", {}, isContinued ? `… ${label}` : label), h("small", {}, detail)];
  if (!argument) return h("span.clnb-box.host", attributes, text);
  return h(`button.clnb-box.${family}`, { ...attributes, ...names(kernel, argument) }, text);
}
