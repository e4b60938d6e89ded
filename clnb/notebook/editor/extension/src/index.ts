/** The plugin for JupyterLab 4 and Notebook 7. */

import { LanguageSupport } from "@codemirror/language";
import { ViewPlugin } from "@codemirror/view";
import { JupyterFrontEnd, JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICellModel } from "@jupyterlab/cells";
import {
  EditorExtensionRegistry,
  IEditorExtensionRegistry,
  IEditorLanguageRegistry,
} from "@jupyterlab/codemirror";
import { INotebookTracker, Notebook, NotebookActions } from "@jupyterlab/notebook";

import { LoadLanguage, cellLanguage } from "./cell_language";
import { Checker } from "./diagnostics";
import { linkFaults, viewOf } from "./fault_links";
import { llvm } from "./llvm";
import { LanguageName } from "./magic";
import { problemMarks, underlines } from "./marks";
import { opencl } from "./opencl";
import { addStaticStyle, foldSections } from "./static_outputs";

const SETTLE_MS = 150;

// A pattern for the name wins over the registry's suffixes, where .cl is Common Lisp.
const FILE_TYPES: { language: LanguageName; name: string; filename: RegExp }[] = [
  { language: "opencl", name: "OpenCL C", filename: /\.cl$/i },
  { language: "llvm", name: "LLVM IR", filename: /\.ll$/i },
];

function addLanguages(registry: IEditorLanguageRegistry): LoadLanguage {
  async function load(language: LanguageName): Promise<LanguageSupport> {
    if (language === "llvm") return llvm();
    const cpp = await registry.getLanguage("text/x-c++src");
    return opencl(cpp!.support!.language);
  }
  for (const { language, name, filename } of FILE_TYPES) {
    const mime = `text/x-${language}`;
    if (!registry.findByName(name) && !registry.findByMIME(mime)) {
      registry.addLanguage({ name, mime, filename, load: () => load(language) });
    }
  }
  return load;
}

/** The page is watched, and not the notebook's model, since widgets draw messages too. */
function followOutputs(notebook: Notebook): void {
  let timer: number | undefined;
  const observer = new MutationObserver(() => {
    foldSections(notebook);
    timer ??= setTimeout(() => {
      timer = undefined;
      if (!notebook.isDisposed) linkFaults(notebook);
      observer.takeRecords(); // its own changes
    }, SETTLE_MS);
  });
  observer.observe(notebook.node, { childList: true, characterData: true, subtree: true });
  notebook.disposed.connect(() => observer.disconnect());
}

function activate(
  _app: JupyterFrontEnd,
  languages: IEditorLanguageRegistry,
  extensions: IEditorExtensionRegistry,
  notebooks: INotebookTracker,
): void {
  const load = addLanguages(languages);
  const checker = ViewPlugin.define((view) => {
    const findKernel = () =>
      notebooks.find((panel) => panel.content.widgets.some((cell) => viewOf(cell) === view))
        ?.sessionContext.session?.kernel;
    return new Checker(view, findKernel);
  });
  extensions.addExtension({
    name: "clnb",
    factory: ({ model }) =>
      (model as ICellModel).type === "code"
        ? EditorExtensionRegistry.createImmutableExtension([
            cellLanguage(load),
            problemMarks,
            checker,
          ])
        : null,
  });

  addStaticStyle();
  notebooks.forEach((panel) => followOutputs(panel.content));
  notebooks.widgetAdded.connect((_, panel) => followOutputs(panel.content));
  // The cell that ran may have defined a header or a variable that another one lacked.
  NotebookActions.executed.connect((_, { notebook, cell }) => {
    for (const each of notebook.widgets) {
      const view = viewOf(each);
      if (view && (each === cell || !underlines.isEmpty(view.state))) {
        view.plugin(checker)?.schedule();
      }
    }
  });
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: "clnb-editor:plugin",
  description: "Edits clnb's kernel cells as OpenCL C.",
  autoStart: true,
  requires: [IEditorLanguageRegistry, IEditorExtensionRegistry, INotebookTracker],
  activate,
};

export default plugin;
