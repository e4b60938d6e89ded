import { counted } from "./controls.js";
import { h } from "./dom.js";
import { highlighter } from "./highlight.js";
import { bringIntoSight, sourceLine } from "./listing.js";

/**
 * The source, with what each line did beside it. `point` and `choose` hear of rows of the outline:
 * those under the pointer or the focus, and those that are clicked.
 */
export function tracedSource({ rows, source, lines_before }, point, choose) {
  const colour = highlighter(source.language, { arguments: [] });
  const chips = rows.map((row, number) => {
    const attributes = {
      title: `${counted(row.accesses, row.action)}; ${row.summary}`,
      "aria-pressed": false,
      onmouseenter: () => point([number]),
      onfocus: () => point([number]),
      onblur: () => point(null),
      onclick: (event) => {
        event.stopPropagation();
        choose([number]);
      },
    };
    const ratio = Number((row.cost / row.least_cost).toFixed(2));
    const problem = row.problem && h("strong.trouble", {}, ` ⚠ ${row.problem} ×${ratio}`);
    return h(`button.clnb-chip.${row.address_space}`, attributes, `${row.action} `, h("b", {}, row.variable), problem);
  });

  function line(gutter, text, own) {
    const attributes = {
      onmouseenter: () => point(own.length ? own : null),
      onclick: () => choose(own.length ? own : null),
    };
    const beside = own.length > 0 && h("span.clnb-chips", {}, own.map((number) => chips[number]));
    return { own, element: sourceLine(gutter, text, attributes, beside) };
  }

  const numbers = [...rows.keys()];
  const shown = new Set(source.lines.map(([, [at]]) => at));
  const elsewhere = numbers.filter((number) => !shown.has(rows[number].line));
  const lines = [
    ...source.lines.map(([text, [at]]) => line(at + lines_before, colour(text), numbers.filter((n) => rows[n].line === at))),
    ...[...new Set(elsewhere.map((number) => rows[number].label))].map((label) =>
      line("", h("span.clnb-comment", {}, `elsewhere: ${label}`), elsewhere.filter((n) => rows[n].label === label)),
    ),
  ];
  const listing = h(
    "div.clnb-listing",
    { tabindex: 0, role: "group", "aria-label": "Source", onmouseleave: () => point(null) },
    lines.map(({ element }) => element),
    source.note && h("p", {}, source.note),
  );

  return {
    element: h("div.clnb-pane", {}, listing),
    light(lit, shouldScroll) {
      chips.forEach((chip, number) => chip.classList.toggle("selected", Boolean(lit?.includes(number))));
      for (const { own, element } of lines) {
        const isLit = element.classList.toggle("lit", own.some((number) => lit?.includes(number)));
        if (isLit && shouldScroll) bringIntoSight(listing, element);
      }
    },
    markPinned(pinned) {
      chips.forEach((chip, number) => chip.setAttribute("aria-pressed", Boolean(pinned?.includes(number))));
    },
    markActive(active) {
      chips.forEach((chip, number) => chip.classList.toggle("idle", !active.has(number)));
      const found = lines.filter(({ own, element }) => element.classList.toggle("active", own.some((n) => active.has(n))));
      if (found.length) requestAnimationFrame(() => bringIntoSight(listing, found[0].element));
    },
  };
}
