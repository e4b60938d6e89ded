import { nameChip } from "./controls.js";
import { h } from "./dom.js";

const SPACE_FAMILIES = { private: "value", global: "buffer", constant: "buffer", local: "local" };

export function drawStorage({ spaces, rows }, { kernel }) {
  const own = rows.filter((row) => [null, kernel.name].includes(row.kernel));
  const headings = ["Address space", "SPIR-V for OpenCL", "SPIR-V for Vulkan", `In ${kernel.name}`];
  return h(
    "div.clnb-classes",
    {},
    h("div.clnb-space", {}, headings.map((text) => h("h4", {}, text))),
    spaces.map((space) => addressSpace(space, own.filter((row) => row.address_space === space.name))),
  );
}

/** A tree on its side: the address space, its OpenCL classes, their Vulkan classes, the names. */
function addressSpace(space, rows) {
  const tree = new Map(rows.length ? [] : [[space.opencl, new Map([[space.vulkan, []]])]]);
  for (const row of rows) {
    const branch = tree.get(row.opencl_class) ?? new Map();
    branch.set(row.vulkan_class, [...(branch.get(row.vulkan_class) ?? []), row]);
    tree.set(row.opencl_class, branch);
  }
  const leafCount = [...tree.values()].reduce((sum, branch) => sum + branch.size, 0);
  const node = (column, span, ...children) =>
    h("div.clnb-box.clnb-node", { style: `grid-area: span ${span} / ${column}` }, children);
  return h(
    `div.clnb-space.${SPACE_FAMILIES[space.name] ?? "host"}.${rows.length ? "" : "unused"}`,
    { role: "group", "aria-label": space.name },
    node(1, leafCount, h("b", {}, space.name), h("small", {}, space.meaning)),
    [...tree].map(([opencl, branch]) => [
      node(2, branch.size, h("span.clnb-mono", {}, opencl)),
      [...branch].map(([vulkan, members]) => [
        node(3, 1, vulkan ? h("span.clnb-mono", {}, vulkan) : h("i", {}, "none")),
        h("div.clnb-chips", {}, members.length ? members.map(classMember) : emptyClass(vulkan)),
      ]),
    ]),
  );
}

function classMember(row) {
  return nameChip(row, row.role === "argument", " ", row.role);
}

function emptyClass(vulkan) {
  const resolved = "The compiler finds what each generic pointer points into.";
  return h("small", {}, vulkan ? "Nothing here." : resolved);
}
