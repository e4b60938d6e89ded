import { h, names } from "./dom.js";

const OPENCL_KEYWORDS =
  "(?:__)?(?:kernel|global|local|constant|private|generic|read_only|write_only|read_write)|" +
  "const|restrict|volatile|static|inline|typedef|struct|union|enum|sizeof|return|if|else|for|" +
  "while|do|switch|case|default|break|continue|goto|__attribute__";
const OPENCL_TYPES =
  "(?:u?(?:char|short|int|long)|half|float|double)\\d*|void|bool|size_t|unsigned|signed|" +
  "sampler_t|image\\dd\\w*_t";
const STRING = /"(?:\\.|[^"\\])*"/;
const NUMBER = /\b(?:0x[\da-fA-F]+|\d+\.?\d*(?:e[-+]?\d+)?)\w*/;
// The first word of an instruction, after any result.
const OPCODE = /(?<=^\s*(?:[%@][\w.]+ = )?)[a-z_]+(?![\w.:])/;

// For each language, the kinds of token in the order in which they are tried.
const TOKEN_RULES = {
  opencl: {
    comment: /\/\/.*|\/\*.*?(?:\*\/|$)/,
    string: STRING,
    keyword: new RegExp(`^\\s*#\\s*\\w+|\\b(?:${OPENCL_KEYWORDS})\\b`),
    type: new RegExp(`\\b(?:${OPENCL_TYPES})\\b`),
    call: /\b[A-Za-z_]\w*(?=\()/,
    name: /(?<!\.|->)\b[A-Za-z_]\w*/,
    number: NUMBER,
  },
  llvm: {
    comment: /;.*/,
    string: STRING,
    call: /@[\w.]+(?=\()|^[\w.]+:/,
    name: /[%@][\w.]+/,
    keyword: OPCODE,
    type: /\b(?:[if]\d+|half|float|double|void|ptr|label)\b/,
    number: NUMBER,
  },
  spirv: {
    string: STRING,
    keyword: /\bOp[A-Z]\w*/,
    number: /%(?:u?(?:char|short|int|long)|half|float|double)_n?\d\w*|\b\d+\b/,
    type: new RegExp(`%(?:${OPENCL_TYPES}|\\w+_(?:ptr_|array|block)\\w*)\\b`),
    name: /%\w+/,
    call: /\b[A-Z]\w+/,
  },
};

/** A function that colours the lines of one listing, in order. Arguments become selectable. */
export function highlighter(language, kernel) {
  const rules = Object.entries(TOKEN_RULES[language]);
  const pattern = new RegExp(rules.map(([kind, rule]) => `(?<${kind}>${rule.source})`).join("|"), "g");
  const families = new Map(kernel.arguments);
  let isInComment = false;

  return (line, mayNameArguments = true) => {
    const parts = [];
    let end = 0;
    if (isInComment) {
      isInComment = !line.includes("*/");
      end = isInComment ? line.length : line.indexOf("*/") + 2;
      parts.push(h("span.clnb-comment", {}, line.slice(0, end)));
    }
    pattern.lastIndex = end;
    for (const match of line.matchAll(pattern)) {
      const [text] = match;
      const [kind] = rules.find(([name]) => match.groups[name] !== undefined);
      // SPIR-V names a by-value argument in a string, as a member of its block.
      const isMember = language === "spirv" && kind === "string";
      const name = isMember ? text.slice(1, -1) : text.replace(/^[%@]/, "");
      parts.push(line.slice(end, match.index));
      if (mayNameArguments && (kind === "name" || isMember) && families.has(name)) {
        parts.push(h(`span.clnb-use.${families.get(name)}`, names(kernel.name, name), text));
      } else {
        parts.push(kind === "name" ? text : h(`span.clnb-${kind}`, {}, text));
      }
      isInComment = text.startsWith("/*") && !text.endsWith("*/");
      end = match.index + text.length;
    }
    return [...parts, line.slice(end)];
  };
}
