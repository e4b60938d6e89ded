/**
 * Link the messages in a notebook's outputs to the lines that they are about, and mark those lines.
 *
 * A message gives a line's number and quotes it. Only a cell that still has that text on that line
 * is linked, so this holds for a reopened notebook too, and never points at other code.
 */

import { EditorView } from "@codemirror/view";
import { Cell, CodeCell } from "@jupyterlab/cells";
import { CodeMirrorEditor } from "@jupyterlab/codemirror";
import { Notebook } from "@jupyterlab/notebook";

import { findMagic } from "./magic";
import { Problem, faultLines } from "./marks";

const ERROR_TEXTS = "[data-mime-type='application/vnd.jupyter.stderr'] pre, .clnb-alert";
// "cell:4:13: ...", "line 4: ..." or "common.h, line 4: ...", and the quoted line under it.
const MESSAGE = /(?<!\S)((?:(\S+):(\d+):\d+|(?:(\S+), )?line (\d+)):.*)\n(.+)/g;
const LAUNCH = /^in launch [\d,]+ of '(\w+)'/m;

interface Message {
  start: number;
  heading: string;
  header: string | null;
  line: number;
  quote: string;
  kernel: string | undefined;
}

export function viewOf(cell: Cell): EditorView | undefined {
  return (cell.editor as CodeMirrorEditor | null)?.editor;
}

const marked = new WeakMap<EditorView, string>();
// By the message's place in its text. Once its cell is fixed, it must not pass to a like one.
const targets = new WeakMap<Element, Map<number, CodeCell>>();

export function linkFaults(notebook: Notebook): void {
  const cells = notebook.widgets.filter((each): each is CodeCell => each.model.type === "code");
  const kernelCells = cells.filter((each) => findMagic(sourceOf(each)));
  const faults = new Map<CodeCell, Problem[]>(cells.map((each) => [each, []]));
  for (const cell of cells) {
    for (const text of cell.outputArea.node.querySelectorAll(ERROR_TEXTS)) {
      const stale = new Set(text.querySelectorAll<HTMLElement>("a.clnb-link"));
      for (const message of kernelCells.length ? readMessages(text.textContent ?? "") : []) {
        const { line, heading, start } = message;
        const known = targets.get(text) ?? new Map<number, CodeCell>();
        const candidates = kernelCells.filter((each) => each === (known.get(start) ?? each));
        const target = findTarget(message, cell, candidates);
        if (!target) continue;
        targets.set(text, known.set(start, target));
        const link = [...stale].find((each) => each.dataset.start === `${start}`);
        if (link) stale.delete(link);
        (link ?? addLink(text, message)).onclick = (event) => {
          event.preventDefault();
          void goTo(notebook, target, line);
        };
        if (!/: (warning|note): /.test(heading)) {
          faults.get(target)?.push({ line, column: 0, severity: "fault", message: heading });
        }
      }
      for (const link of stale) link.replaceWith(...link.childNodes);
    }
  }
  for (const [cell, problems] of faults) {
    const view = viewOf(cell);
    const key = JSON.stringify(problems);
    if (view && (key !== marked.get(view) || faultLines.isEmpty(view.state))) {
      marked.set(view, key);
      faultLines.show(view, problems);
    }
  }
}

function sourceOf(cell: Cell): string {
  return cell.model.sharedModel.getSource();
}

function readMessages(text: string): Message[] {
  return [...text.matchAll(MESSAGE)].map((match) => {
    const [, heading, file, line, faultFile, faultLine, quote] = match;
    const name = file ?? faultFile ?? "cell";
    return {
      start: match.index,
      heading,
      header: name === "cell" ? null : name.replace(/^\.\//, ""),
      line: Number(line ?? faultLine),
      quote,
      kernel: LAUNCH.exec(text.slice(match.index))?.[1],
    };
  });
}

/** Of the cells that fit, the last to have run before the one that shows the message. */
function findTarget(message: Message, shownIn: CodeCell, cells: CodeCell[]): CodeCell | undefined {
  const squeezed = (text: string) => text.replace(/\s/g, "");
  const runOf = (cell: CodeCell) => cell.model.executionCount ?? 0;
  const quote = squeezed(message.quote);
  const fitting = cells.filter((cell) => {
    const source = sourceOf(cell);
    return (
      findMagic(source)?.header === message.header &&
      quote &&
      squeezed(source.split("\n")[message.line - 1] ?? "").includes(quote) &&
      runOf(cell) <= (runOf(shownIn) || Infinity)
    );
  });
  fitting.sort((a, b) => runOf(b) - runOf(a));
  const kernel = message.kernel && new RegExp(`\\b${message.kernel}\\s*\\(`);
  return fitting.find((cell) => kernel && kernel.test(sourceOf(cell))) ?? fitting[0];
}

function addLink(text: Element, { start, heading }: Message): HTMLElement {
  const range = document.createRange();
  range.setStart(...locate(text, start));
  range.setEnd(...locate(text, start + heading.length));
  const link = document.createElement("a");
  link.className = "clnb-link";
  link.href = "#";
  link.title = "Go to this line";
  link.dataset.start = `${start}`;
  link.style.cssText = "color: inherit; text-decoration: underline";
  link.append(range.extractContents());
  range.insertNode(link);
  return link;
}

/** The text node, and the offset in it, of a position in an element's text. */
function locate(element: Element, position: number): [Node, number] {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (walker.nextNode() && position >= (walker.currentNode as Text).length) {
    position -= (walker.currentNode as Text).length;
  }
  return [walker.currentNode, position];
}

async function goTo(notebook: Notebook, cell: CodeCell, line: number): Promise<void> {
  notebook.activeCellIndex = notebook.widgets.indexOf(cell);
  cell.inputHidden = false;
  await notebook.scrollToCell(cell);
  await cell.ready;
  const view = viewOf(cell);
  if (!view) return;
  const { from, text } = view.state.doc.line(Math.min(line, view.state.doc.lines));
  notebook.mode = "edit";
  view.focus();
  view.dispatch({ selection: { anchor: from + text.search(/\S|$/) }, scrollIntoView: true });
}
