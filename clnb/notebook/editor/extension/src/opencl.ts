/** OpenCL C, on top of CodeMirror's C++. */

import {
  HighlightStyle,
  Language,
  LanguageSupport,
  highlightingFor,
  syntaxHighlighting,
  syntaxTree,
} from "@codemirror/language";
import { Prec, Range } from "@codemirror/state";
import { Decoration, DecorationSet, EditorView, ViewPlugin, ViewUpdate } from "@codemirror/view";
import { Input, Parser, PartialParse, TreeFragment } from "@lezer/common";
import { Tag, tags } from "@lezer/highlight";

import { indentByBrackets } from "./indentation";

const QUALIFIERS =
  /\b(?:__)?(?:kernel|global|local|constant|private|generic|read_only|write_only|read_write)\b/g;
const TYPES =
  /\b(?:(?:u?(?:char|short|int|long)|half|float|double)(?:2|3|4|8|16)?|image[123]d\w*_t)\b/g;
const CONSTANTS = /\b(?:(?:CLK|M|FLT|DBL)_[A-Z\d_]+|U?(?:INT|LONG)_M(?:IN|AX)|NAN|INFINITY)\b/g;
const WORDS: [RegExp, Tag][] = [
  [QUALIFIERS, tags.keyword],
  [TYPES, tags.standard(tags.variableName)],
  [CONSTANTS, tags.atom],
  [/^%%.*/gm, tags.meta],
];

/** Hides from the C++ parser what would derail it. Every other character keeps its place. */
class MaskingParser extends Parser {
  constructor(private readonly cpp: Parser) {
    super();
  }

  createParse(
    input: Input,
    fragments: readonly TreeFragment[],
    ranges: readonly { from: number; to: number }[],
  ): PartialParse {
    const masked = input
      .read(0, input.length)
      .replace(/^%%/gm, "//")
      .replace(QUALIFIERS, (word) => " ".repeat(word.length));
    return this.cpp.startParse(masked, fragments, ranges);
  }
}

/** Colours the words that C++ does not know. */
class OpenCLWords {
  decorations: DecorationSet;

  constructor(view: EditorView) {
    this.decorations = markWords(view);
  }

  update(update: ViewUpdate): void {
    const isParsedAnew = syntaxTree(update.state) !== syntaxTree(update.startState);
    if (update.docChanged || update.viewportChanged || isParsedAnew) {
      this.decorations = markWords(update.view);
    }
  }
}

function markWords({ state, viewport }: EditorView): DecorationSet {
  const text = state.sliceDoc(viewport.from, viewport.to);
  const marks: Range<Decoration>[] = [];
  for (const [pattern, tag] of WORDS) {
    const mark = Decoration.mark({ class: highlightingFor(state, [tag]) ?? "" });
    for (const match of text.matchAll(pattern)) {
      const from = viewport.from + match.index;
      const isProse = /Comment|String/.test(syntaxTree(state).resolveInner(from, 1).name);
      if (tag === tags.meta || !isProse) marks.push(mark.range(from, from + match[0].length));
    }
  }
  return Decoration.set(marks, true);
}

// JupyterLab's own style has no colour for these.
const typesAndCalls = HighlightStyle.define([
  { tag: tags.typeName, color: "var(--jp-mirror-editor-builtin-color)" },
  { tag: tags.function(tags.variableName), color: "var(--jp-mirror-editor-def-color)" },
]);

export function opencl(cpp: Language): LanguageSupport {
  return new LanguageSupport(new Language(cpp.data, new MaskingParser(cpp.parser), [], "opencl"), [
    indentByBrackets,
    syntaxHighlighting(typesAndCalls),
    // The highest precedence makes these the innermost marks, whose colour shows.
    Prec.highest(ViewPlugin.fromClass(OpenCLWords, { decorations: (it) => it.decorations })),
  ]);
}
