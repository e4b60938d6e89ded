import { counted, segmented } from "./controls.js";
import { h, present } from "./dom.js";
import { highlighter } from "./highlight.js";
import { drawLaunch } from "./launch.js";
import { drawPasses } from "./passes.js";

export function drawCode(data, context) {
  const state = (context.memory.code ??= { mode: "beside", pass: null, build: "launch", hidden: {} });
  const body = h("div");
  const status = h("small", { role: "status" });
  const show = (mode) => {
    state.mode = mode;
    status.textContent = "";
    const parts = mode === "passes" ? builds(data, state, context) : listings(data, state, status, context);
    body.replaceChildren(...present([parts]));
    context.markSelection();
  };
  show(state.mode);
  const modes = [["beside", "Side by side"], ["above", "Source on top"], ["passes", "Pass by pass"]];
  return [h("div.clnb-toolbar", {}, segmented("Code", modes, state.mode, show), status), body, drawLaunch(data.launch)];
}

/** The passes of the exported module, or those of the variant that the latest launch ran. */
function builds(data, state, context) {
  if (!data.variant) return drawPasses(data, state, context);
  const holder = h("div");
  const show = (build) => {
    if (build !== state.build) state.pass = null;
    state.build = build;
    holder.replaceChildren(drawPasses(build === "launch" ? data.variant : data, state, context));
    context.markSelection();
  };
  show(state.build);
  const choices = [["launch", "Latest launch"], ["module", "Exported module"]];
  return [h("div.clnb-toolbar", {}, segmented("Passes of", choices, state.build, show)), holder];
}

function listings(data, state, status, { kernel }) {
  const compiled = new Set(data.panes.slice(1).flatMap(({ lines }) => lines.flatMap(([, from]) => from)));
  /** The file, or null for the source itself, and the line as its editor shows it. */
  const placeOf = (line) => data.labels[line] ?? [null, line + data.lines_before];
  const besideKernel = [...compiled].filter((line) => placeOf(line)[0] === placeOf(data.first_line)[0]);
  const lastLine = besideKernel.reduce((a, b) => Math.max(a, b), 0);
  let pinned = null;
  const panes = data.panes.map((pane, position) => {
    const colour = highlighter(pane.language, kernel);
    const rows = pane.lines.map(([text, [line]], i) => {
      const startsRun = line && line !== pane.lines[i - 1]?.[1][0];
      // Elsewhere in the source, the same name is another variable.
      const isOwn = position > 0 || (line >= data.first_line && line <= lastLine);
      const [file, number] = line ? placeOf(line) : [];
      return h(
        `div.clnb-line.${compiled.has(line) ? `band${line % 4}` : ""}`,
        {},
        h(`span.clnb-gutter.${file ? "included" : ""}`, { title: file }, startsRun && number),
        h("span.clnb-text", {}, colour(text, isOwn)),
      );
    });
    const note = pane.note && h("p", {}, pane.note);
    const attributes = { tabindex: 0, role: "group", "aria-label": pane.title };
    return { ...pane, rows, cursor: -1, element: h("div.clnb-listing", attributes, rows, note) };
  });

  /** Light up all that came from one source line, and bring it into sight in the other panes. */
  function light(line, from) {
    const counts = panes.map((pane) => {
      const lit = pane.rows.filter((row, i) => row.classList.toggle("lit", pane.lines[i][1].includes(line)));
      if (from && pane !== from && lit.length) reveal(pane.element, lit[0], lit.at(-1));
      return lit.length;
    });
    if (!data.is_linked) {
      status.textContent = "This IR has debug information about another file, so its lines are not linked.";
      return;
    }
    const [file, number] = placeOf(line);
    status.textContent = line
      ? `Line ${number}${file ? ` of ${file}` : ""} became ${counted(counts[1], "line")} of LLVM IR and ${counts[2]} of SPIR-V.`
      : "Point at a line to light up its counterparts. A click keeps them lit.";
  }

  for (const pane of panes) {
    const indexAt = ({ target }) => pane.rows.indexOf(target.closest(".clnb-line"));
    const lineOf = (index) => pane.lines[index]?.[1][0] ?? null;
    const moveCursor = (index) => {
      pane.rows[pane.cursor]?.classList.remove("cursor");
      pane.cursor = index;
      pane.rows[index]?.classList.add("cursor");
    };
    pane.element.addEventListener("mouseover", (event) => pinned || light(lineOf(indexAt(event)), pane));
    pane.element.addEventListener("mouseleave", () => light(pinned));
    pane.element.addEventListener("click", (event) => {
      moveCursor(indexAt(event));
      pinned = pinned === lineOf(pane.cursor) ? null : lineOf(pane.cursor);
      light(lineOf(pane.cursor), pane);
    });
    pane.element.addEventListener("keydown", (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (event.key === "Escape") light((pinned = null));
      if (!step || !pane.rows.length) return;
      event.preventDefault();
      const start = Math.max(0, pane.lines.findIndex(([, from]) => from[0] === data.first_line));
      const next = pane.cursor < 0 ? start : pane.cursor + step;
      moveCursor(Math.max(0, Math.min(pane.rows.length - 1, next)));
      reveal(pane.element, pane.rows[pane.cursor]);
      light((pinned = lineOf(pane.cursor)), pane);
    });
  }
  light(null);
  requestAnimationFrame(() => {
    const first = panes[0].rows[panes[0].lines.findIndex(([, [line]]) => line === data.first_line)];
    if (first) panes[0].element.scrollTop = first.offsetTop;
  });
  return h(`div.clnb-panes.${state.mode}`, {}, panes.map((pane) => foldingPane(pane, state.hidden)));
}

/** Folding a pane away leaves more room for the others. */
function foldingPane({ title, element }, hidden) {
  const apply = () => button.setAttribute("aria-expanded", !(element.hidden = Boolean(hidden[title])));
  const onclick = () => apply((hidden[title] = !hidden[title]));
  const button = h("button.clnb-pane-title", { onclick }, title);
  apply();
  return h("div.clnb-pane", {}, button, element);
}

/** Scrolls the listing alone; scrollIntoView would move the notebook too. */
function reveal(listing, first, last = first) {
  const margin = 40;
  const bottom = last.offsetTop + last.offsetHeight + margin - listing.clientHeight;
  listing.scrollTop = Math.min(Math.max(listing.scrollTop, bottom), first.offsetTop - margin);
}
