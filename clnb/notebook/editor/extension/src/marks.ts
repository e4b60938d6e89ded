/** Show problems in an editor: underlines for the compiler's, and whole lines for faults. */

import { EditorState, Extension, Range, StateEffect, StateField, Text } from "@codemirror/state";
import { Decoration, DecorationSet, EditorView, Tooltip, hoverTooltip } from "@codemirror/view";

export interface Problem {
  /** Both count from 1. Column 0 stands for the whole line. */
  line: number;
  column: number;
  severity: "error" | "warning" | "fault";
  message: string;
}

/** A set of marks that is replaced as a whole, and that moves with the text meanwhile. */
class Layer {
  private readonly replace = StateEffect.define<DecorationSet>();
  readonly field = StateField.define<DecorationSet>({
    create: () => Decoration.none,
    update: (marks, { changes, effects }) =>
      effects.find((each) => each.is(this.replace))?.value ?? marks.map(changes),
    provide: (field) => EditorView.decorations.from(field),
  });

  isEmpty(state: EditorState): boolean {
    return !state.field(this.field, false)?.size;
  }

  show(view: EditorView, problems: Problem[]): void {
    if (!problems.length && this.isEmpty(view.state)) return;
    const marks = problems.flatMap((each) => marksOf(each, view.state.doc));
    view.dispatch({ effects: this.replace.of(Decoration.set(marks, true)) });
  }
}

export const underlines = new Layer();
export const faultLines = new Layer();

function marksOf(problem: Problem, doc: Text): Range<Decoration>[] {
  let number = Math.min(problem.line, doc.lines);
  // A missing brace is reported at the end of the cell, where there may be nothing to underline.
  while (number > 1 && !doc.line(number).text.trim()) number--;
  const line = doc.line(number);
  const [from, to] = extent(line.text, number === problem.line ? problem.column : 0);
  if (from >= to) return [];
  const mark = Decoration.mark({ class: `clnb-${problem.severity}`, message: problem.message });
  const marks = [mark.range(line.from + from, line.from + to)];
  if (problem.severity === "fault") {
    marks.push(Decoration.line({ class: "clnb-fault-line" }).range(line.from));
  }
  return marks;
}

/** The word or character at a column. Past the end of the line, it is the last character. */
function extent(text: string, column: number): [number, number] {
  const end = text.trimEnd().length;
  if (!column) return [text.length - text.trimStart().length, end];
  // The column counts characters, and an index counts UTF-16 units.
  const from = Math.min([...text].slice(0, column - 1).join("").length, end - 1);
  const [word] = /^\w+|^./u.exec(text.slice(from)) ?? [""];
  return [from, from + word.length];
}

function tooltipAt(view: EditorView, position: number): Tooltip | null {
  const messages = new Set<string>();
  for (const { field } of [underlines, faultLines]) {
    view.state.field(field).between(position, position, (_from, _to, { spec }) => {
      if (spec.message) messages.add(spec.message);
    });
  }
  if (!messages.size) return null;
  const dom = document.createElement("div");
  dom.className = "clnb-tooltip";
  dom.textContent = [...messages].join("\n");
  return { pos: position, above: true, create: () => ({ dom }) };
}

const theme = EditorView.baseTheme({
  ".clnb-error, .clnb-warning": { textDecorationSkipInk: "none", textUnderlineOffset: "3px" },
  ".clnb-error": { textDecoration: "underline wavy var(--jp-error-color1)" },
  ".clnb-warning": { textDecoration: "underline dashed 2px var(--jp-warn-color1)" },
  ".clnb-fault-line": {
    background: "color-mix(in srgb, var(--jp-error-color1) 18%, transparent)",
    boxShadow: "inset 3px 0 var(--jp-error-color1)",
  },
  ".clnb-tooltip": {
    maxWidth: "min(70ch, 80vw)",
    padding: "4px 8px",
    whiteSpace: "pre-wrap",
    color: "var(--jp-ui-font-color1)",
    background: "var(--jp-layout-color2)",
  },
});

export const problemMarks: Extension = [
  underlines.field,
  faultLines.field,
  hoverTooltip(tooltipAt, { hideOnChange: true }),
  theme,
];
