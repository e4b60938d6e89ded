import { h, present } from "./dom.js";
import { requestCost } from "./trace_cost.js";

const PLOT = { width: 480, height: 236, left: 46, right: 470, top: 4, bottom: 202, padding: 6 };
const VERBS = { read: "read", write: "wrote", atomic: "atomically updated" };

// Each is a path about (x, y), so that an action can be told without colour.
const MARKS = {
  read: (x, y, r) => `M${x - r},${y}a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`,
  write: (x, y, r) => `M${x - r / 2},${y - r / 2}h${r}v${r}h${-r}z`,
  atomic: (x, y, r) => `M${x},${y - 1.2 * r}l${1.2 * r},${1.2 * r}L${x},${y + 1.2 * r}l${-1.2 * r},${-1.2 * r}z`,
};
const slash = (x, y, r) => `M${x - 1.5 * r},${y + 1.5 * r}l${3 * r},${-3 * r}`;

export function legend() {
  const entry = (classes, d, text) =>
    h("span", {}, h("svg", { viewBox: "-7 -7 14 14", "aria-hidden": true }, h(`path.${classes}`, { d })), text);
  return h(
    "small.clnb-legend.clnb-last",
    {},
    Object.entries(MARKS).map(([action, mark]) => entry(`clnb-mark.${action}.host`, mark(0, 0, 4), action)),
    entry("clnb-mark.read.trouble", MARKS.read(0, 0, 4) + slash(0, 0, 4), "problem"),
    entry("clnb-halo", MARKS.read(0, 0, 6.5), "one request"),
  );
}

/** Multiples of a power of two, from `low` to below `high`. */
function ticks(low, high, most) {
  const step = 2 ** Math.max(0, Math.ceil(Math.log2((high - low) / most)));
  const first = Math.ceil(low / step) * step;
  return Array.from({ length: Math.ceil((high - first) / step) }, (_, i) => first + i * step);
}

function globalId(item, { origin, shape }) {
  const local = [item % shape[0], Math.floor(item / shape[0]) % shape[1], Math.floor(item / shape[0] / shape[1])];
  const id = shape.map((_, axis) => origin[axis] + local[axis]);
  return id.length > 1 ? `(${id.join(", ")})` : `${id[0]}`;
}

/** The first and the last element that one access of a request touches. */
function elementsOf({ offsets, size, element }, lane) {
  return [offsets[lane], offsets[lane] + size - 1].map((byte) => Math.floor(byte / element));
}

/** The grid for some requests, with a mark for each access. */
function scatter(requests, page, rows) {
  const { left, right, top, bottom, padding } = PLOT;
  const points = requests.flatMap((request) => request.items.map((item, lane) => ({ request, lane, item })));
  const elements = points.flatMap(({ request, lane }) => elementsOf(request, lane));
  const [low, high] = [Math.min(...elements), Math.max(...elements) + 1];
  const [first, stop] = page.items;
  const x = (index) => left + padding + ((index + 0.5 - low) / (high - low)) * (right - left - 2 * padding);
  const y = (item) => top + padding + ((item + 0.5 - first) / (stop - first)) * (bottom - top - 2 * padding);
  const radius = Math.max(1.3, Math.min(4, (0.5 * (bottom - top)) / (stop - first) + 0.8));
  const label = (text, at, anchor) => h("text", { ...at, "text-anchor": anchor }, text);
  const [columns, lines] = [ticks(low, high, high > 1e5 ? 5 : 9), ticks(first, stop, 8)];

  const paths = new Map();
  for (const point of points) {
    const { row, cost, least } = point.request;
    const [from, to] = elementsOf(point.request, point.lane).map(x);
    Object.assign(point, { x: from, y: y(point.item) });
    const isCutOff = !cost && rows[row].address_space !== "constant";
    const verdict = cost > least ? "trouble" : isCutOff ? "unjudged" : "";
    const key = `${row} ${verdict}`;
    const path = paths.get(key) ?? { row, verdict, d: "" };
    path.d += MARKS[rows[row].action](from, point.y, radius) + `M${from},${point.y}H${to}`;
    if (cost > least) path.d += slash(from, point.y, radius);
    paths.set(key, path);
  }
  const marks = [...paths.values()].map(({ row, verdict, d }) => ({
    row,
    element: h(`path.clnb-mark.${rows[row].action}.${verdict}`, { d }),
  }));
  const frame = [
    h("path.clnb-frame", { d: `M${left},${top}H${right}V${bottom}H${left}z` }),
    h("path.clnb-grid", { d: columns.map((i) => `M${x(i)},${top}V${bottom}`).join("") + lines.map((i) => `M${left},${y(i)}H${right}`).join("") }),
    columns.map((i) => label(i, { x: x(i), y: bottom + 14 }, "middle")),
    lines.map((i) => label(i, { x: left - 5, y: y(i) + 4 }, "end")),
    label("element", { x: (left + right) / 2, y: bottom + 30 }, "middle"),
    label("work-item in the group", { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)` }, "middle"),
  ];
  return { points, marks, frame, radius };
}

/** One variable: its work-items against its elements, and below them the cost of one request. */
export function variableCard(requests, page, { rows, model }, point, choose) {
  const { variable, address_space } = rows[requests[0].row];
  const { points, marks, frame, radius } = scatter(requests, page, rows);
  const halo = h("path.clnb-halo");
  const cursor = h("circle.clnb-cursor", { r: radius + 3.5 });
  const status = h("small.clnb-reading", { role: "status" });
  const cost = h("div.clnb-cost");
  let current;

  function show(next, isPointedAt) {
    const { request, lane, item } = next;
    if (request !== current?.request) {
      const members = points.filter((each) => each.request === request);
      halo.setAttribute("d", requests.length > 1 ? members.map(({ x, y }) => MARKS.read(x, y, radius + 2.5)).join("") : "");
      cost.replaceChildren(...present(requestCost(request, rows[request.row], model)));
    }
    current = next;
    cursor.setAttribute("cx", next.x);
    cursor.setAttribute("cy", next.y);
    const indices = [...new Set(elementsOf(request, lane))].join(" to ");
    status.textContent = `work-item ${globalId(item, page)} ${VERBS[rows[request.row].action]} ${variable}[${indices}]`;
    element.classList.toggle("pointed", isPointedAt);
    if (isPointedAt) point(request.row);
  }

  function onmousemove({ clientX, clientY }) {
    const at = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
    const distance = ({ x, y }) => Math.hypot(x - at.x, y - at.y);
    show(points.reduce((best, each) => (distance(each) < distance(best) ? each : best), current), true);
  }

  function onkeydown(event) {
    if (event.key === "Enter") choose([current.request.row]);
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!step) return;
    event.preventDefault();
    const request = requests[requests.indexOf(current.request) + step[0]] ?? current.request;
    const lane = Math.max(0, Math.min(request.items.length - 1, current.lane + step[1]));
    show(points.find((each) => each.request === request && each.lane === lane), true);
  }

  function leave() {
    element.classList.remove("pointed");
    point(null);
  }

  const svg = h(
    "svg.clnb-scatter",
    {
      viewBox: `0 0 ${PLOT.width} ${PLOT.height}`,
      tabindex: 0,
      role: "application",
      "aria-label": `Accesses to ${variable}. Left and right move through requests, up and down through work-items.`,
      onmousemove,
      onkeydown,
      onfocus: () => show(current, true),
      onblur: leave,
      onmouseleave: leave,
      onclick: () => choose([current.request.row]),
    },
    frame,
    halo,
    marks.map((mark) => mark.element),
    cursor,
  );
  const title = h("h4", {}, h("span.clnb-variable", {}, variable), h("span.clnb-faint", {}, address_space), status);
  const element = h(`div.clnb-plot.${address_space}`, { role: "group", "aria-label": variable }, title, svg, cost);

  /** Dim all but some rows of the outline, and explain the worst request among them. */
  function light(lit) {
    const isLit = (row) => !lit || lit.includes(row);
    for (const mark of marks) mark.element.classList.toggle("dim", !isLit(mark.row));
    if (current && element.classList.contains("pointed")) return;
    const excess = ({ request }) => (isLit(request.row) ? request.cost - request.least : -1);
    show(points.reduce((best, each) => (excess(each) > excess(best) ? each : best)), false);
  }

  return { element, light };
}
