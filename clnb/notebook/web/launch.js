import { h } from "./dom.js";

/** What was done for the kernel's latest launch, and the lines that keep a check. */
export function drawLaunch({ title, sentences, header, rows, footnote }) {
  const row = ([line, keeps, text]) =>
    h("tr", {}, h("td", {}, line), h("td", {}, keeps), h("td.clnb-mono", {}, text));
  const head = h("tr", {}, header.map((text) => h("th", {}, text)));
  return h(
    "section.clnb-launch",
    { "aria-label": title },
    h("h4", {}, title),
    sentences.map((text) => h("div", {}, text)),
    rows.length > 0 && h("table", {}, head, rows.map(row)),
    footnote && h("small", {}, footnote),
  );
}
