/**
 * Tidy the static outputs that stand in for clnb's widgets. They cannot do this themselves: an
 * exported notebook would show a `style` or `details` element as raw text.
 */

import { Notebook } from "@jupyterlab/notebook";

// Without Python, a widget's output holds only "Loading widget..." or "model not found".
const DEAD_WIDGET = ".jp-OutputArea-child:has(> .lm-Panel.jp-OutputArea-output):not(:has(> * > .lm-Widget))";
const STYLE = `
  ${DEAD_WIDGET}:has(+ * > * > .clnb-static) { display: none; }
  .clnb-static summary { cursor: pointer; }
`;

export function addStaticStyle(): void {
  document.head.appendChild(document.createElement("style")).textContent = STYLE;
}

/** Make each section one that folds. Its first child is its title. */
export function foldSections(notebook: Notebook): void {
  for (const section of notebook.node.querySelectorAll("div.clnb-section")) {
    const [title, ...rest] = section.childNodes;
    const details = document.createElement("details");
    details.open = section.classList.contains("clnb-open");
    details.appendChild(document.createElement("summary")).append(title);
    details.append(...rest);
    section.replaceWith(details);
  }
}
