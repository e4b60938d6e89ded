/** Ask the notebook's kernel for a cell's errors and warnings, after each pause in typing. */

import { EditorView, PluginValue, ViewUpdate } from "@codemirror/view";
import { Kernel } from "@jupyterlab/services";

import { findMagic } from "./magic";
import { Problem, underlines } from "./marks";

const TARGET = "clnb.diagnostics";
const PAUSE_MS = 200;

type Reply = { editor: string; request: number; problems: Problem[] };

const checkers = new Map<string, Checker>();
const comms = new WeakMap<Kernel.IKernelConnection, Kernel.IComm>();

/**
 * The comm that `%load_ext clnb` left in the kernel, if it has run. Neither side announces it,
 * because a peer that does not know the target would log an error.
 */
async function findComm(kernel: Kernel.IKernelConnection): Promise<Kernel.IComm | undefined> {
  const known = comms.get(kernel);
  if (known && !known.isDisposed) return known;
  // A restart cancels the request.
  const reply = await kernel.requestCommInfo({ target_name: TARGET }).catch(() => undefined);
  const [id] = reply?.content.status === "ok" ? Object.keys(reply.content.comms) : [];
  if (!id || !kernel.handleComms) return undefined;
  if (!kernel.hasComm(id)) {
    const comm = kernel.createComm(TARGET, id);
    comm.onMsg = ({ content }) => {
      const data = content.data as unknown as Reply;
      checkers.get(data.editor)?.receive(data);
    };
    comms.set(kernel, comm);
  }
  return comms.get(kernel);
}

/** Keeps the underlines of one editor up to date. */
export class Checker implements PluginValue {
  // Replies go to every page that has the notebook open.
  private readonly id = Math.random().toString(36);
  private request = 0;
  private timer?: number;

  constructor(
    private readonly view: EditorView,
    private readonly findKernel: () => Kernel.IKernelConnection | null | undefined,
  ) {
    checkers.set(this.id, this);
  }

  update(update: ViewUpdate): void {
    if (update.docChanged) this.schedule();
  }

  schedule(): void {
    clearTimeout(this.timer);
    const request = ++this.request;
    this.timer = setTimeout(() => this.ask(request), PAUSE_MS);
  }

  receive({ request, problems }: Reply): void {
    if (request === this.request) underlines.show(this.view, problems);
  }

  destroy(): void {
    clearTimeout(this.timer);
    checkers.delete(this.id);
  }

  private async ask(request: number): Promise<void> {
    const text = this.view.state.doc.toString();
    const kernel = findMagic(text) && this.findKernel();
    const comm = kernel && (await findComm(kernel));
    if (request !== this.request) return;
    if (comm) comm.send({ editor: this.id, request, text });
    else underlines.show(this.view, []);
  }
}
