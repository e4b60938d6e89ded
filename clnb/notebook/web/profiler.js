import { counted } from "./controls.js";
import { h } from "./dom.js";
import { shareKeys } from "./keys.js";
import { bringIntoSight, listedLines } from "./listing.js";
import { compact, rooflineChart } from "./profiler_roofline.js";

const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
const whole = (number) => number.toLocaleString("en");
const amount = (number) => (number < 1e5 ? whole(number) : compact(number));

// The columns of the heat map. Each but the last is scaled to its own greatest count.
const MEASURES = [
  { title: "runs", kind: "runs", of: (line) => line.runs, text: amount },
  { title: "bytes", kind: "bytes", of: (line) => line.bytes_read + line.bytes_written, text: amount },
  { title: "float ops", kind: "operations", of: (line) => line.float_operations, text: amount },
  { title: "divergence", kind: "divergence", of: (line) => line.divergence, text: percent, most: 1 },
];

function heatCells(line, lines) {
  return MEASURES.map(({ kind, of, text, most }) => {
    const value = line ? of(line) : null;
    if (!value && !(value === 0 && most)) return h(`span.clnb-heat.${kind}`);
    const heat = value / (most ?? Math.max(...lines.map(of)));
    return h(`span.clnb-heat.${kind}`, { style: `--heat:${0.06 + 0.94 * heat}` }, text(value));
  });
}

/** A line's counts in full, with each of its branches. */
function lineSummary(line, number) {
  const counts = [
    counted(line.runs, "run"),
    line.bytes_read && `${counted(line.bytes_read, "byte")} read`,
    line.bytes_written && `${counted(line.bytes_written, "byte")} written`,
    line.atomics && counted(line.atomics, "atomic"),
    line.float_operations && counted(line.float_operations, "float operation"),
  ];
  const branches = line.branches.map(({ column, runs, taken, divergence }) => {
    const outcome = taken === null ? `ran ${counted(runs, "time")}` : `held in ${whole(taken)} of ${counted(runs, "run")}`;
    const split = divergence === null ? "" : `, and split its sub-group in ${percent(divergence)}`;
    return ` The ${taken === null ? "switch" : "condition"} at column ${column} ${outcome}${split}.`;
  });
  return [h("b", {}, `Line ${number}: `), `${counts.filter(Boolean).join(", ")}.`, ...branches];
}

function heatMap({ source, lines }) {
  const byRow = new Map(lines.map((line) => [line.row, line]));
  const reading = h("div.clnb-line-reading", { role: "status" }, h("span.clnb-faint", {}, "Point at a line, or use ↑ and ↓, for its counts in full."));
  let current = -1;

  function point(index) {
    if (!lines[index]) return;
    current = index;
    const { row } = lines[index];
    elements.forEach((element, each) => element.classList.toggle("lit", each === row));
    reading.replaceChildren(...lineSummary(lines[index], source.rows[row][0] ?? "unknown"));
  }

  function onkeydown(event) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    point(current + step);
    if (lines[current]) bringIntoSight(listing, elements[lines[current].row]);
  }

  const elements = listedLines(source, (row) => [
    { onmousemove: () => lines[current]?.row !== row && point(lines.indexOf(byRow.get(row))) },
    heatCells(byRow.get(row), lines),
  ]);
  const titles = MEASURES.map(({ title, kind }) => h(`b.clnb-heat.${kind}`, {}, title));
  const header = h("div.clnb-line.clnb-heat-titles", {}, h("span.clnb-text"), titles);
  const listing = h("div.clnb-listing", { tabindex: 0, role: "group", "aria-label": "Counts by line", onkeydown }, header, elements);
  return h("div.clnb-pane", {}, listing, reading);
}

function peakMeter([name, rate, peak, share]) {
  return h(
    `div.clnb-meter.${name === "Memory" ? "bytes" : "operations"}`,
    {},
    h("span", {}, h("b", {}, name), ` ${rate}`, h("span.clnb-faint", {}, `, ${percent(share)} of a peak of ${peak}`)),
    h("div.clnb-bar", {}, h("div", { style: `width:${100 * Math.min(1, share)}%` })),
  );
}

function trafficTable(traffic) {
  const columns = ["bytes_read", "bytes_written", "atomics"].filter((name) => traffic.some((row) => row[name]));
  const row = (each) => [
    h("td", {}, h(`span.clnb-chip.${each.address_space}`, {}, h("b", {}, each.variable))),
    columns.map((name) => h("td", {}, each[name] ? whole(each[name]) : "")),
  ];
  return h(
    "table",
    { "aria-label": "Traffic by variable" },
    h("tr", {}, ["variable", ...columns].map((name) => h("th", {}, name.replace("_", " ")))),
    traffic.map((each) => h("tr", {}, row(each))),
  );
}

function render({ model, el }) {
  const outline = model.get("_outline");
  const { name, roofline, traffic } = outline;
  const root = h(
    "div.clnb.clnb-live.clnb-profiler",
    {},
    h("style", {}, model.get("_hiding_style")),
    h("div.clnb-head", {}, h("span", {}, h("span.clnb-name", {}, name), h("span.clnb-faint", {}, outline.heading))),
    h("div.clnb-notice.clnb-verdict", { role: "note" }, outline.verdict),
    h(
      "div.clnb-panel",
      {},
      heatMap(outline),
      h(
        "div.clnb-plots",
        {},
        h("div.clnb-plot", {}, h("h4", {}, "Roofline"), rooflineChart(roofline, name)),
        h("div.clnb-plot", {}, h("h4", {}, "Against this device's peaks"), roofline.rates.map(peakMeter), traffic.length > 0 && trafficTable(traffic)),
      ),
      h("p", {}, h("small", {}, outline.method)),
    ),
  );
  el.append(root);
  return shareKeys(root);
}

export default { render };
