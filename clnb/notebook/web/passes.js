import { h, present } from "./dom.js";
import { highlighter } from "./highlight.js";

const DIFF_CLASSES = { "+": "added", "-": "removed", "@": "hunk", " ": "" };

/** The passes in order, beside what the chosen one changed. */
export function drawPasses({ passes, passes_problem }, state, { kernel, markSelection }) {
  if (!passes.length) return h("p", {}, passes_problem);
  const detail = h("div.clnb-pane");
  const buttons = passes.map(({ name, added, removed }, index) => {
    const counts = added || removed ? [h("ins", {}, `+${added}`), " ", h("del", {}, `−${removed}`)] : [];
    const idle = index && !counts.length ? "idle" : "";
    return h(`button.${idle}`, { onclick: () => choose(index) }, name, h("span", {}, counts));
  });

  function choose(index) {
    state.pass = index;
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === index));
    const { name, purpose, lines } = passes[index];
    const colour = highlighter("llvm", kernel);
    const rows = lines.map(([mark, text]) =>
      h(
        `div.clnb-line.${DIFF_CLASSES[mark]}`,
        {},
        h("span.clnb-gutter", {}, mark === "@" ? "⋯" : mark),
        h("span.clnb-text", {}, mark === "@" ? text : colour(text)),
      ),
    );
    const unchanged = h("p", {}, "This pass found nothing to change in this kernel.");
    const attributes = { tabindex: 0, role: "group", "aria-label": `What ${name} changed` };
    detail.replaceChildren(
      ...present([
        h("div.clnb-pane-title", {}, name, h("span.clnb-faint", {}, purpose)),
        h("div.clnb-listing", attributes, rows.length ? rows : unchanged),
      ]),
    );
    markSelection();
  }

  const onkeydown = (event) => {
    const next = buttons[state.pass + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.click();
  };
  choose(Math.min(state.pass ?? 0, passes.length - 1));
  const list = h("div.clnb-passes", { role: "group", "aria-label": "Passes", onkeydown }, buttons);
  return h("div.clnb-panes", {}, list, detail);
}
