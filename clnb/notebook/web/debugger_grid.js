import { h } from "./dom.js";

const [MOST_COLUMNS_WITH_TEXT, MOST_COLUMNS_WITH_LETTERS] = [20, 16];

function pager({ memory, window: [start, length, count] }, send) {
  const arrow = (label, text, to) => {
    const onclick = () => to >= 0 && to < count && send(["scroll", memory, to]);
    return h("button", { "aria-label": label, "data-focus": `${label} ${memory}`, onclick }, text);
  };
  const range = `${start} to ${Math.min(start + length, count) - 1} of ${count}`;
  const arrows = [arrow("Earlier elements", "◂", start - length), arrow("Later elements", "▸", start + length)];
  return count > length && [h("small.clnb-last", {}, range), h("div.clnb-segmented", {}, arrows)];
}

/**
 * A cell for each work-item, or for each element of local memory. Choosing one goes to that
 * work-item, or to the write that filled it. `cursors` keeps each grid's place between redraws.
 */
export function gridCard(card, send, cursors) {
  const { kind, title, columns, cells, marks } = card;
  const isLocal = kind === "local";
  const key = `${kind} ${card.memory}`;
  const first = card.window?.[0] ?? 0;
  const [left, top] = card.origin;
  const hasText = columns <= (kind === "branch" ? MOST_COLUMNS_WITH_LETTERS : MOST_COLUMNS_WITH_TEXT);
  const reading = h("small.clnb-cell-reading", { role: "status" });
  let cursor = Math.min(cells.length - 1, (isLocal ? cursors.get(key) : null) ?? marks[0]?.[0] ?? 0);

  function point(index) {
    elements[cursor].classList.remove("cursor");
    cursor = index;
    elements[cursor].classList.add("cursor");
    const [name, text] = cells[index];
    reading.textContent = isLocal ? `${name} is ${text}` : `work-item ${name}: ${text}`;
  }

  function choose(index) {
    cursors.set(key, index);
    const size = card.element_bytes;
    send(isLocal ? ["trace local", card.memory, (first + index) * size, size, card.phase] : ["switch", index]);
  }

  function onkeydown(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (event.key === "Enter" && !event.shiftKey && !event.ctrlKey && !event.metaKey) choose(cursor);
    else if (!step) return;
    else if (cells[cursor + step]) point(cursor + step);
    event.preventDefault();
    event.stopPropagation();
  }

  const elements = cells.map(([name, , short, state, level], index) => {
    const style = level === null ? null : `--level:${level}`;
    const attributes = { style, "data-name": name, onmouseenter: () => point(index), onclick: () => choose(index) };
    return h(`div.clnb-cell.${state}`, attributes, hasText && short);
  });
  for (const [index, mark] of marks) elements[index].classList.add(mark);
  const axis = (text) => h("small.clnb-axis", {}, text);
  const rowLabel = (index) => {
    const isLabelled = (hasText && kind !== "branch") || index % (4 * columns) === 0;
    return axis(!isLabelled ? "" : card.is_strip ? left + index : top + index / columns);
  };
  const columnLabel = (x) => {
    const isLabelled = (hasText && kind !== "branch") || x % 4 === 0;
    return axis(!isLabelled ? "" : card.is_strip ? `+${x}` : left + x);
  };
  const grid = h(
    `div.clnb-cells.${hasText ? "" : "small"}`,
    {
      style: `--columns:${columns}`,
      tabindex: 0,
      role: "application",
      "aria-label": `${title}, ${card.about}. The arrows move, and Enter goes to ${isLocal ? "the write" : "the work-item"}.`,
      "data-focus": key,
      onkeydown,
    },
    axis(""),
    Array.from({ length: columns }, (_, x) => columnLabel(x)),
    elements.map((element, index) => [index % columns === 0 && rowLabel(index), element]),
  );
  point(cursor);
  const release = { title: "Show whatever each step changes", "data-focus": "unwatch", onclick: () => send(["unwatch"]) };
  return h(
    `div.clnb-plot.${isLocal ? "local" : kind === "branch" ? "branch" : "buffer"}`,
    { role: "group", "aria-label": isLocal ? `Local memory ${title}` : kind === "branch" ? title : "Across the group" },
    h(
      "h4",
      {},
      h("span.clnb-variable", {}, title),
      h("span.clnb-faint", {}, card.about),
      card.is_pinned && h("button.clnb-chip.clnb-last", release, "unpin"),
      isLocal && pager(card, send),
    ),
    grid,
    reading,
    h("div.clnb-remarks", {}, card.remarks.map(([state, text]) => h("small", {}, h(`span.clnb-cell.${state}`), text))),
  );
}
