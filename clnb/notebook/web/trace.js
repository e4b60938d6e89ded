import { counted } from "./controls.js";
import { h, present } from "./dom.js";
import { shareKeys } from "./keys.js";
import { legend, variableCard } from "./trace_plot.js";
import { tracedSource } from "./trace_source.js";

const PLACES = ["phase", "group", "warp"];

/** A number to type or to step through. With `all`, the step before 0 is null. */
function stepper(model, name, extent, all, go) {
  const lowest = all ? -1 : 0;
  const current = () => model.get(name) ?? -1;
  const move = (value) => {
    const within = Math.max(lowest, Math.min(extent - 1, Math.trunc(value) || 0));
    go({ [name]: within < 0 ? null : within });
    update();
  };
  const arrow = (label, text, step) =>
    h("button", { "aria-label": `${label} ${name}`, onclick: () => move(current() + step) }, text);
  const onkeydown = (event) => {
    if (event.key === "Enter") onchange(); // JupyterLab keeps it from causing a change event
    const step = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    move(current() + step);
  };
  const onchange = () => move(/^\s*\d/.test(input.value) ? parseInt(input.value) : lowest);
  const size = Math.max(3, `${extent}`.length);
  const input = h("input", { "aria-label": name, inputmode: "numeric", size, onchange, onkeydown });
  const [back, forward] = [arrow("Previous", "◂", -1), arrow("Next", "▸", 1)];
  function update() {
    input.value = model.get(name) ?? "all";
    back.setAttribute("aria-disabled", current() === lowest);
    forward.setAttribute("aria-disabled", current() === extent - 1);
  }
  const element = h(
    "div.clnb-stepper",
    { hidden: all && extent === 1 ? "" : null },
    h("b", {}, name),
    h("div.clnb-segmented", {}, back, input, forward),
    h("small", {}, extent > 1 ? `0 to ${extent - 1}` : "the only one"),
  );
  return { element, update };
}

function countChips({ counts, cut }) {
  return Object.entries(counts).map(([space, { reads, writes, atomics }]) => {
    const parts = [reads && counted(reads, "read"), writes && counted(writes, "write"), atomics && counted(atomics, "atomic")];
    const text = parts.filter(Boolean).join(", ") || (cut ? "none recorded" : "none");
    return h(`span.clnb-chip.${space}`, {}, h("b", {}, space), ` ${text}`);
  });
}

function render({ model, el }) {
  const outline = model.get("_outline");
  let cards = [];
  let pinned = null; // rows of the outline, which stay lit until they are chosen again

  function go(place) {
    for (const [name, value] of Object.entries(place)) model.set(name, value);
    model.save_changes();
  }

  function light(rows) {
    source.light(rows ?? pinned);
    for (const card of cards) card.light(rows ?? pinned);
  }

  /** Keep some rows lit, and go to where they are if that is elsewhere. */
  function choose(rows) {
    pinned = `${rows}` === `${pinned}` ? null : rows;
    source.markPinned(pinned);
    light(null);
    if (!pinned) return;
    const troubled = pinned.find((row) => outline.rows[row].problem);
    const isWanted = ({ row, cost, least }) => (troubled === undefined ? pinned.includes(row) : row === troubled && cost > least);
    if (model.get("_page").requests.some(isWanted)) return;
    const { worst } = outline.rows[troubled ?? pinned[0]];
    go({ ...worst, warp: model.get("warp") === null ? null : worst.warp });
  }

  const source = tracedSource(outline, light, choose);
  const steppers = PLACES.map((name) => stepper(model, name, outline.extents[name], name === "warp", go));
  const plots = h("div.clnb-plots");
  const waiting = h("small.clnb-late", { role: "status" });
  const root = h(
    "div.clnb.clnb-live.clnb-trace",
    { onkeydown: ({ key }) => key === "Escape" && choose(null) },
    h("style", {}, model.get("_hiding_style")),
    h(
      "div.clnb-head",
      {},
      h("span", {}, h("span.clnb-name", {}, outline.name), h("span.clnb-faint", {}, outline.heading.slice(outline.name.length))),
      h("div.clnb-chips", {}, countChips(outline)),
    ),
    outline.cut && h("div.clnb-notice", { role: "note" }, outline.cut),
    h(
      "div.clnb-panel",
      {},
      source.element,
      h("div.clnb-toolbar", {}, steppers.map(({ element }) => element), waiting, legend()),
      plots,
      h("p", {}, h("small", {}, h("b", {}, "The model. "), outline.model.text.join(" "))),
    ),
  );

  function showPlace() {
    const isStale = PLACES.some((name) => model.get("_page")[name] !== model.get(name));
    for (const { update } of steppers) update();
    plots.setAttribute("aria-busy", isStale);
    waiting.textContent = isStale ? "Waiting for Python, which must be running and idle." : "";
  }

  function draw() {
    const page = model.get("_page");
    const byVariable = new Map();
    for (const request of page.requests) {
      const { variable, address_space } = outline.rows[request.row];
      const key = `${address_space} ${variable}`;
      byVariable.set(key, [...(byVariable.get(key) ?? []), request]);
    }
    const point = (row) => source.light(row === null ? pinned : [row], row !== null);
    cards = [...byVariable.values()].map((requests) => variableCard(requests, page, outline, point, choose));
    const nothing = `No accesses ${outline.cut ? "were recorded" : "are made"} here.`;
    const note = cards.length ? page.note : nothing;
    plots.replaceChildren(...present([note && h("div.clnb-notice", {}, note), cards.map(({ element }) => element)]));
    source.markActive(new Set(page.requests.map(({ row }) => row)));
    light(null);
    showPlace();
  }

  const listeners = [["_page", draw], ...PLACES.map((name) => [name, showPlace])];
  for (const [name, listener] of listeners) model.on(`change:${name}`, listener);
  el.append(root);
  draw();
  const releaseKeys = shareKeys(root);
  return () => {
    releaseKeys();
    for (const [name, listener] of listeners) model.off(`change:${name}`, listener);
  };
}

export default { render };
