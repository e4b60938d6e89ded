import { drawStrip } from "./bytes.js";
import { h, names } from "./dom.js";

export function drawArguments(data, { kernel, index }) {
  const { rows, strips, reason, clustered, elements, group } = data[index];
  const required = group && h("p", {}, group);
  if (!rows.length) return [h("p", {}, `${kernel.name} has no arguments.`), required];
  const card = (row, ...children) =>
    h(
      `button.clnb-box.clnb-card.${row.family}.${row.used ? "" : "unused"}`,
      names(kernel.name, row.name),
      children,
    );
  const before = rows.toSorted((a, b) => a.old_index - b.old_index);
  const members = clustered ? rows.filter((row) => row.family === "value").length : 0;
  const columns = ["kind", "offset", "size"].map((name) => h("span", {}, name));
  return [
    h(
      "div.clnb-remap",
      { style: `--rows: ${rows.length}` },
      h("h4", {}, "In the source", h("span.clnb-faint", {}, "by old index")),
      h("span"),
      h(
        "div.clnb-after.clnb-columns",
        {},
        h("h4", {}, "In the module", h("span.clnb-faint", {}, "by new index")),
        columns,
      ),
      h("span"),
      h("div.clnb-cards", {}, before.map((row) => card(row, sourceSide(row)))),
      wires(rows, kernel.name),
      h("div.clnb-cards", {}, rows.map((row) => card(row, moduleSide(row)))),
      members > 0 && h("div.clnb-brace", { style: `--rows: ${members}` }, members > 1 ? "one struct" : "struct"),
    ),
    strips.map((strip) => drawStrip(strip, kernel.name)),
    reason && h("p", {}, reason),
    elements.map((strip) => drawStrip(strip, kernel.name)),
    required,
  ];
}

function sourceSide(row) {
  const type = h("small.clnb-mono", {}, row.type, row.base_type && h("i", {}, ` = ${row.base_type}`));
  return h(
    "span.clnb-before",
    { title: [row.type, row.base_type].filter(Boolean).join(" = ") },
    h("span.clnb-index", {}, row.old_index),
    h("b", {}, row.name),
    h("small.clnb-remark", {}, row.remark),
    type,
  );
}

function moduleSide(row) {
  const isValue = row.family === "value";
  const number = (value) => h(`span.${isValue ? "" : "clnb-faint"}`, {}, value);
  const title = row.new_index < 0 ? "In the program's own push-constant block" : null;
  return h(
    "span.clnb-after",
    {},
    h("span.clnb-index", { title }, row.new_index),
    h("span.clnb-stack", {}, h("b", {}, row.name), h("small", {}, row.place)),
    h("span.clnb-mono", {}, row.kind),
    number(row.offset),
    number(row.size),
  );
}

/** One unit of height is one row, so that the lines need no measuring. */
function wires(rows, kernel) {
  const paths = rows.map((row, position) => {
    const [from, to] = [row.old_index + 0.5, position + 0.5];
    const d = `M0 ${from} C0.5 ${from} 0.5 ${to} 1 ${to}`;
    return h(`path.${row.family}.${row.used ? "" : "unused"}`, { d, ...names(kernel, row.name) });
  });
  const frame = { viewBox: `0 0 1 ${rows.length}`, preserveAspectRatio: "none" };
  return h("svg.clnb-wires", { ...frame, "aria-hidden": true }, paths);
}
