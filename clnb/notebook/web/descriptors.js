import { nameChip, segmented } from "./controls.js";
import { h, names } from "./dom.js";

const MAP_COLUMNS = [
  ["kernel", "kernel"],
  ["name", "name"],
  ["kind", "kind"],
  ["descriptor_set", "set"],
  ["binding", "binding"],
  ["offset", "offset"],
  ["size", "size"],
  ["spec_id", "spec id"],
  ["why", "why"],
];

export function drawDescriptors(data, context) {
  const own = data.entries.filter((entry) => [null, context.kernel.name].includes(entry.kernel));
  return [
    pipelineLayout(own),
    mapTable(data, own, context),
    limitMeters(data.meters[context.index], data.device),
  ];
}

/** A card for each set, for the push constants and for the specialization constants. */
function pipelineLayout(entries) {
  const card = (title, key, members) => {
    const numbers = [...new Set(members.map((each) => each[key]))].sort((a, b) => a - b);
    const slots = numbers.map((number) => {
      const held = members.filter((each) => each[key] === number);
      const what = { binding: held[0].resource, offset: `${held[0].size} B` }[key];
      return [
        h("span.clnb-index", {}, number),
        h("span.clnb-chips", {}, held.map((each) => nameChip(each, each.is_argument))),
        h("small", {}, what ?? (held[0].is_argument ? "element count" : "")),
      ];
    });
    const heading = h("h4", {}, title, h("span.clnb-faint", {}, `by ${key.replace("spec_", "")}`));
    return members.length > 0 && h("div.clnb-set", {}, heading, h("div.clnb-slots", {}, slots));
  };
  const sets = [...new Set(entries.map((each) => each.descriptor_set))].filter((n) => n !== null);
  return h(
    "div.clnb-sets",
    {},
    sets
      .sort((a, b) => a - b)
      .map((n) => card(`Set ${n}`, "binding", entries.filter((each) => each.descriptor_set === n))),
    card("Push constants", "offset", entries.filter((each) => each.resource === "push constant")),
    card("Specialization", "spec_id", entries.filter((each) => each.spec_id !== null)),
  );
}

function mapTable(data, own, { outline, memory, markSelection }) {
  const state = (memory.map ??= { filter: "", showsAll: false, key: null, direction: 1 });
  const table = h("table");
  const change = (changes) => {
    Object.assign(state, changes);
    fill();
    markSelection();
  };

  function fill() {
    const columns = MAP_COLUMNS.slice(state.showsAll ? 0 : 1);
    const words = state.filter.toLowerCase().split(/\s+/);
    const rows = (state.showsAll ? data.entries : own).filter((entry) => {
      const text = [state.showsAll ? entry.kernel : "", entry.name, entry.kind, entry.resource];
      return words.every((word) => text.join(" ").toLowerCase().includes(word));
    });
    if (state.key) rows.sort((a, b) => compareCells(a[state.key], b[state.key], state.direction));
    const nothing = h("tr", {}, h("td", { colspan: columns.length }, "Nothing matches."));
    table.replaceChildren(
      h("thead", {}, h("tr", {}, columns.map(heading))),
      h("tbody", {}, rows.length ? rows.map((row, i) => mapRow(row, rows[i - 1], columns)) : nothing),
    );
  }

  function heading([key, label]) {
    const direction = state.key === key ? state.direction : 0;
    const onclick = () => {
      change({ key: direction < 0 ? null : key, direction: direction ? -1 : 1 });
      table.querySelector(`th.${key} button`).focus();
    };
    const order = ["descending", "none", "ascending"][direction + 1];
    const button = h("button", { onclick }, label);
    return h(`th.${key}`, { scope: "col", "aria-sort": order }, button);
  }

  fill();
  const filter = h("input", {
    type: "search",
    placeholder: "Filter by name or kind",
    value: state.filter,
    oninput: () => change({ filter: filter.value }),
  });
  const scopes = [[false, "This kernel"], [true, "All kernels"]];
  const download = () => {
    const href = URL.createObjectURL(new Blob([data.csv], { type: "text/csv" }));
    h("a", { href, download: "descriptor_map.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  return h(
    "section",
    {},
    h(
      "div.clnb-toolbar",
      {},
      filter,
      outline.kernels.length > 1 &&
        segmented("Rows", scopes, state.showsAll, (showsAll) => change({ showsAll })),
      h("button.clnb-button.clnb-last", { onclick: download }, "Download CSV"),
    ),
    h("div.clnb-scroll", {}, table),
  );
}

/** Empty cells come last in either direction. */
function compareCells(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null);
  return direction * String(a).localeCompare(String(b), "en", { numeric: true });
}

function mapRow(entry, above, columns) {
  const cell = (key) => {
    if (key === "name") return nameChip(entry, entry.is_argument);
    if (key === "why" && entry.why === above?.why) return h("span", { title: entry.why }, "Likewise.");
    return entry[key];
  };
  const attributes = entry.is_argument ? names(entry.kernel, entry.name) : {};
  return h(`tr.${entry.family}`, attributes, columns.map(([key]) => h(`td.${key}`, {}, cell(key))));
}

function limitMeters(meters, device) {
  const meter = ({ label, used, limit, guaranteed, plus }) => {
    const [usedText, limitText] = [used, limit].map((n) => n.toLocaleString("en"));
    const warning =
      (device && used > limit && "⚠ over the limit") ||
      (used > guaranteed && `⚠ some devices allow only ${guaranteed.toLocaleString("en")}`);
    const width = used ? `max(3px, ${Math.min(100, (100 * used) / limit)}%)` : 0;
    return h(
      `div.clnb-meter.${warning ? "over" : ""}`,
      {},
      h("small", {}, label),
      h("div.clnb-bar", {}, h("div", { style: `width: ${width}` })),
      h("span", {}, h("b", {}, usedText), ` of ${limitText}`),
      plus && h("small", {}, `plus ${plus}, sized at launch`),
      warning && h("small", {}, warning),
    );
  };
  const against = device ? `of ${device}` : "that every Vulkan device meets";
  return h(
    "section",
    {},
    h("h4", {}, "Use against the limits", h("span.clnb-faint", {}, against)),
    h("div.clnb-meters", {}, meters.map(meter)),
  );
}
