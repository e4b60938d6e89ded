/**
 * Indent C by its brackets. The C++ grammar's own rules need a syntax tree, and that falls apart
 * under two unclosed braces, which is how a kernel looks while it is typed.
 */

import { IndentContext, indentService } from "@codemirror/language";

// Comments, literals, directives and magics.
const NOT_CODE =
  /\/\/.*|\/\*[^]*?(?:\*\/|(?![^]))|"(?:\\.|[^"\n])*"|'(?:\\.|[^'\n])*'|^[ \t]*(?:#|%%).*/gm;
const TOKEN = /[()[\]{}]|\b(?:case|default)\b/g;

interface Bracket {
  position: number;
  /** Where its statement starts: for a brace after `if (...)`, that is at the parenthesis. */
  head: number;
  hasCases: boolean;
}

/** The brackets that are still open at the end of the code, and the last one that was closed. */
function scan(code: string): { open: Bracket[]; closed?: Bracket } {
  const open: Bracket[] = [];
  let closed: Bracket | undefined;
  let closedAt = 0;
  for (const { 0: token, index: position } of code.matchAll(TOKEN)) {
    if ("([{".includes(token)) {
      const followsHead = code.slice(closedAt, position).trim() === ")";
      const head = followsHead && closed ? closed.head : position;
      open.push({ position, head, hasCases: false });
    } else if (")]}".includes(token)) {
      [closed, closedAt] = [open.pop(), position];
    } else if (open.length) {
      open[open.length - 1].hasCases = true;
    }
  }
  return { open, closed };
}

function indent(context: IndentContext, position: number): number {
  const text = context.state.sliceDoc(0, position);
  const code = text.replace(NOT_CODE, (each) => " ".repeat(each.length)).trimEnd();
  const next = context.textAfterPos(position).trimStart();
  const { open, closed } = scan(code);
  const inner = open.at(-1);
  if (!inner) return 0;
  const { unit } = context;
  const outer = context.lineIndent(inner.head, -1);
  if (/^[)\]}]/.test(next)) return outer;
  if (code[inner.position] !== "{") {
    const hasArgument = /^[ \t]*\S/.test(text.slice(inner.position + 1));
    return hasArgument ? context.column(inner.position, -1) + 1 : outer + unit;
  }
  const isUnderCase = inner.hasCases && !/^(case|default)\b/.test(next);
  const statement = outer + unit + (isUnderCase ? unit : 0);
  if (/[;{},:]$/.test(code)) return statement;
  // The statement goes on, as it does after `if (...)`.
  const head = code.endsWith(")") && closed ? context.lineIndent(closed.head, -1) : statement;
  return next.startsWith("{") ? head : head + unit;
}

export const indentByBrackets = indentService.of(indent);
