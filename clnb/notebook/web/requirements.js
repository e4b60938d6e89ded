import { h } from "./dom.js";

export function drawRequirements(data, { kernel }) {
  if (data.problem) return h("pre.clnb-problem", { role: "alert" }, data.problem);
  const rows = data.kernels[kernel.name];
  if (!rows.length) return h("p", {}, `Plain Vulkan 1.1 will do for ${kernel.name}.`);
  const header = ["Beyond Vulkan 1.1", "for", "because of", ...data.targets];
  const table = h(
    "table.clnb-needs",
    {},
    h("thead", {}, h("tr", {}, header.map((text) => h("th", { scope: "col" }, text)))),
    h("tbody", {}, rows.map(needRow)),
  );
  return [h("div.clnb-scroll", {}, table), h("p", {}, h("small", {}, data.note))];
}

function needRow({ name, kind, purpose, where, text, is_met }) {
  const mark = (isMet) => h("td", {}, isMet ? h("ins", {}, "✓ yes") : h("del", {}, "✗ no"));
  return h(
    "tr",
    {},
    h("td", {}, h("div.clnb-stack", {}, h("b.clnb-mono", {}, name), h("small", {}, kind))),
    h("td", {}, purpose),
    h("td", {}, h("div.clnb-stack", {}, text && h("span.clnb-mono", {}, text), h("small", {}, where))),
    is_met.map(mark),
  );
}
