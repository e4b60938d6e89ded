/** Colours for LLVM IR. */

import { LanguageSupport, StreamLanguage, StringStream } from "@codemirror/language";

// In the order in which they are tried.
const TOKENS: [RegExp, string | null][] = [
  [/^%%.*/, "meta"],
  [/^;.*/, "comment"],
  [/^c?"[^"]*"?/, "string"],
  [/^@(?:[-\w$.]+|"[^"]*")/, "variableName.definition"],
  [/^%(?:[-\w$.]+|"[^"]*")/, null],
  [/^[!#][-\w$.]*/, "meta"],
  [/^[-\w$.]+:/, "labelName"],
  [/^(?:i\d+|half|float|double|void|ptr|label|metadata)\b/, "variableName.standard"],
  [/^(?:true|false|null|undef|poison|zeroinitializer)\b/, "atom"],
  [/^-?\d(?:e[-+]|[\w.])*/, "number"],
  [/^[a-z_]\w*/, "keyword"],
];

function token(stream: StringStream): string | null {
  const found = TOKENS.find(([pattern]) => stream.match(pattern));
  if (!found) stream.next();
  return found?.[1] ?? null;
}

export function llvm(): LanguageSupport {
  const languageData = { commentTokens: { line: ";" } };
  return new LanguageSupport(StreamLanguage.define({ name: "llvm", token, languageData }));
}
