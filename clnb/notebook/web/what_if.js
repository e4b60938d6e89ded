import { drawStrip } from "./bytes.js";
import { counted, nameChip, segmented } from "./controls.js";
import { h, names } from "./dom.js";

const SWITCHES = [
  ["cluster", "By-value arguments", [[true, "One struct"], [false, "Separate"]]],
  [
    "by_value",
    "Held in",
    [["automatic", "Whatever fits"], ["push_constants", "Push constants"], ["uniform_buffer", "Uniform buffer"]],
  ],
  ["distinct_sets", "Descriptor sets", [[false, "Shared"], [true, "One per kernel"]]],
  ["target", "Target", [[null, "As built"], ["vulkan1.1", "vulkan1.1"], ["android", "android"], ["apple", "apple"]]],
];

export function drawWhatIf(data, { kernel, model, set }) {
  const controls = SWITCHES.map(([name, label, choices]) => {
    const choose = (value) => set("what_if", { ...model.get("what_if"), [name]: value });
    const buttons = segmented(label, choices, model.get("what_if")[name], choose);
    return h("div.clnb-stack", {}, h("small", {}, label), buttons);
  });
  const toolbar = h("div.clnb-toolbar.clnb-switches", {}, controls);
  const flags = h("code", {}, data.flags.join(" "));
  if (data.problem) {
    return [toolbar, h("p", {}, "With ", flags, ":"), h("pre.clnb-problem", { role: "alert" }, data.problem)];
  }
  const rows = data.rows.filter((row) => [null, kernel.name].includes(row.kernel));
  const moved = rows.filter((row) => row.moved).length;
  const elsewhere = data.rows.filter((row) => row.moved).length - moved;
  const summary = data.flags.length
    ? [
        ["With ", flags, ", ", h("b", {}, `${moved || "none"} of ${rows.length} would move`)],
        elsewhere ? `, and ${counted(elsewhere, "argument")} in other kernels.` : ".",
        ` ${data.verdict} Your kernel stays as it is.`,
      ]
    : "These are the program's own settings. Flip a switch to see what would move.";
  const { reason, strips } = data.kernels[kernel.name];
  const { target } = model.get("what_if");
  const header = ["name", "now", "", "would be"].map((text) => h("th", { scope: "col" }, text));
  return [
    toolbar,
    target && targetVerdict(target, data.targets[target]),
    (!target || data.flags.length > 0) && h("p", { role: "status" }, summary),
    h("table.clnb-moves", {}, h("thead", {}, h("tr", {}, header)), h("tbody", {}, rows.map(moveRow))),
    strips.map((strip) => drawStrip(strip, kernel.name)),
    reason && h("p", {}, reason),
  ];
}

function targetVerdict(name, { problem, changes, log }) {
  const flag = h("code", {}, `--target ${name}`);
  return [
    h("p", { role: "status" }, "With ", flag, problem ? ", it is refused:" : ", it builds."),
    !problem && changes.length > 0 && h("ul", {}, changes.map((text) => h("li", {}, text))),
    (problem || log) && h("pre.clnb-problem", {}, problem || log),
  ];
}

function moveRow(row) {
  const parts = (shown, other, tag) =>
    shown.map((part, i) => [i > 0 && " · ", h(other.includes(part) ? "span" : tag, {}, part)]);
  return h(
    `tr.${row.family}.${row.moved ? "moved" : ""}`,
    row.is_argument ? names(row.kernel, row.name) : {},
    h("td", {}, nameChip(row, row.is_argument)),
    h("td", {}, parts(row.before, row.after, "del")),
    h("td", {}, row.moved ? h("b", {}, "moves →") : h("span.clnb-faint", {}, "stays")),
    h("td", {}, parts(row.after, row.before, "ins")),
  );
}
