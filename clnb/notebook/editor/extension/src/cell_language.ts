/** Switch a cell's editor to the language of its magic, and back. */

import { LanguageSupport, bracketMatching, indentOnInput } from "@codemirror/language";
import { Compartment, Extension, Prec } from "@codemirror/state";
import { ViewPlugin, lineNumbers } from "@codemirror/view";

import { LanguageName, findMagic } from "./magic";

export type LoadLanguage = (name: LanguageName) => Promise<LanguageSupport>;

/** The cell's MIME type stays Python's, since the notebook resets it whenever its kernel starts. */
export function cellLanguage(load: LoadLanguage): Extension {
  const compartment = new Compartment();
  const follower = ViewPlugin.define((view) => {
    let current: LanguageName | undefined;
    async function follow(): Promise<void> {
      const wanted = findMagic(view.state.doc.toString())?.language;
      if (wanted === current) return;
      current = wanted;
      // This always yields, which matters: a view takes no transaction during its own update.
      const support = await (wanted && load(wanted));
      if (wanted !== current) return;
      const extensions = support
        ? [Prec.high(support), lineNumbers(), bracketMatching(), indentOnInput()]
        : [];
      view.dispatch({ effects: compartment.reconfigure(extensions) });
    }
    void follow();
    return { update: (update) => void (update.docChanged && follow()) };
  });
  return [compartment.of([]), follower];
}
