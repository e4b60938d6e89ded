/** Recognize a kernel cell by its magic. `notebook/kernel_cell.py` has the same rule. */

export type LanguageName = "opencl" | "llvm";

export interface Magic {
  language: LanguageName;
  /** The name that a `%%clheader` cell is included by. */
  header: string | null;
}

// Above the magic there may be blank lines, C comments, and magics that run the rest of the cell.
const ABOVE = String.raw`(?:\s|//.*\n|/\*(?:[^*]|\*(?!/))*\*/|%%(?:time|capture)\b.*\n)*`;
const MAGIC = new RegExp(String.raw`^${ABOVE}%%(clkernel|cl_kernel|clheader)(?!\S)(.*)`);

export function findMagic(cell: string): Magic | null {
  const [, name, line] = MAGIC.exec(cell) ?? [];
  if (!name) return null;
  return {
    language: /\s--lang[\s=]+["']?llvm\b/.test(line) ? "llvm" : "opencl",
    header: name === "clheader" ? line.trim().replace(/^["']|["']$/g, "") : null,
  };
}
