import { gridCard } from "./debugger_grid.js";
import { callStack, lineValues } from "./debugger_values.js";
import { h, present } from "./dom.js";
import { shareKeys } from "./keys.js";
import { bringIntoSight, listedLines } from "./listing.js";

// Each unit, what a move by it does, and its keys for back and forwards.
const UNITS = [
  ["step", "One step, into helpers", ["←", "→"]],
  ["line", "One line, over helpers", ["↑", "↓"]],
  ["turn", "The same line, one turn of the loop away", ["Shift+T", "T"]],
  ["barrier", "The nearest barrier", ["Shift+B", "B"]],
];

function commandFor({ key, shiftKey, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey) return undefined;
  const direction = shiftKey ? -1 : 1;
  return {
    arrowleft: ["move", "step", -1],
    arrowright: ["move", "step", 1],
    arrowup: ["move", "line", -1],
    arrowdown: ["move", "line", 1],
    t: ["move", "turn", direction],
    b: ["move", "barrier", direction],
    f: ["fault"],
    home: ["seek", 0],
    end: ["seek", -1],
  }[key.toLowerCase()];
}

/** Commands wait while Python is at work, and then go together. So a held key piles up no pages. */
function commandQueue(model, onChange) {
  let waiting = [];
  let sent = null;
  function flush() {
    if (!sent && (waiting.length || !model.get("_page").cards)) {
      [sent, waiting] = [waiting.length ? waiting : [["wait"]], []];
      model.send(sent);
    }
    onChange();
  }
  return {
    flush,
    isBusy: () => Boolean(sent),
    isMoving: () => waiting.length > 0 || Boolean(sent && sent[0][0] !== "wait"),
    send(command) {
      waiting = command[0] === "seek" ? [...waiting.filter(([name]) => name !== "seek"), command] : [...waiting, command];
      flush();
    },
    answered() {
      sent = null;
      flush();
    },
  };
}

function moveButtons({ can_move }, send) {
  return UNITS.filter(([unit]) => can_move[unit] ?? true).map(([unit, meaning, keys]) => {
    const arrow = (label, text, direction, key) =>
      h("button", { "aria-label": `${label} ${unit}`, title: `${meaning} (${key})`, onclick: () => send(["move", unit, direction]) }, text);
    const arrows = [arrow("Previous", "◂", -1, keys[0]), arrow("Next", "▸", 1, keys[1])];
    return h("div.clnb-stepper", {}, h("b", {}, unit), h("div.clnb-segmented", {}, arrows));
  });
}

function faultNotice({ text, advice, is_here }, send) {
  return h(
    "div.clnb-notice.clnb-fault",
    { role: "note" },
    h("div", {}, h("b", {}, text), !is_here && h("div", {}, "That is outside this recording."), advice.map((line) => h("div", {}, line))),
    is_here && h("button.clnb-button", { onclick: () => send(["fault"]) }, "Go to the fault"),
  );
}

function render({ model, el }) {
  const outline = model.get("_outline");
  const queue = commandQueue(model, showProgress);
  const { send } = queue;
  const cursors = new Map();

  const besides = outline.source.rows.map(() => h("span.clnb-chips"));
  const lines = listedLines(outline.source, (row) => {
    const onclick = () => getSelection().isCollapsed && send(["run to", row]);
    return [{ onclick }, besides[row]];
  });
  const listing = h("div.clnb-listing", { tabindex: 0, role: "group", "aria-label": "Source" }, lines);
  const slider = h("input", { type: "range", min: 0, "aria-label": "Step", oninput: () => send(["seek", slider.valueAsNumber]) });
  const [who, count, ticks] = [h("b"), h("small.clnb-count"), h("div.clnb-ticks")];
  const where = h("span.clnb-where.clnb-last", { role: "status" });
  const cut = h("div.clnb-notice", { role: "note" });
  const message = h("span.clnb-message", { role: "status" });
  const late = h("small.clnb-late", { role: "status" });
  const stack = h("div.clnb-pane.clnb-call-stack");
  const [cards, branch] = [h("div.clnb-grids"), h("div.clnb-grids")];
  const progress = h("small.clnb-progress");
  const keys = "← → step, ↑ ↓ line, T turn, B barrier (Shift: back), Home, End. Click a value for its origin, or a name to compare the group.";
  const root = h(
    "div.clnb.clnb-live.clnb-debugger",
    {
      tabindex: -1,
      onkeydown: (event) => {
        const command = commandFor(event);
        if (!command) return;
        event.preventDefault();
        send(command);
      },
    },
    h("style", {}, model.get("_hiding_style")),
    h(
      "div.clnb-head",
      {},
      h("span.clnb-name", {}, outline.name),
      h("span", {}, who, h("span.clnb-faint", {}, `, in a group of ${outline.shape.join(" by ")}`)),
      where,
    ),
    outline.fault && faultNotice(outline.fault, send),
    cut,
    h(
      "div.clnb-panel",
      {},
      h("div.clnb-toolbar", {}, moveButtons(outline, send), h("div.clnb-slider", {}, slider, ticks), count, late),
      h("div.clnb-state", {}, h("div.clnb-pane", {}, listing), h("div.clnb-side", {}, stack, branch)),
      h("div.clnb-footnote", {}, progress, message, h("small.clnb-keys", {}, keys)),
      cards,
    ),
  );

  function showProgress() {
    const page = model.get("_page");
    // A thumb that is being dragged is ahead of the page.
    if (!queue.isMoving()) slider.value = page.step;
    root.setAttribute("aria-busy", queue.isBusy());
    late.textContent = queue.isBusy() ? "Waiting for Python, which must be running and idle." : "";
  }

  function drawSource(page) {
    const ran = new Map(page.lines.map((line) => [line.row, line]));
    lines.forEach((element, row) => {
      const line = ran.get(row);
      if (line || besides[row].firstChild) besides[row].replaceChildren(...present([line && lineValues(line, page, send)]));
      element.classList.toggle("lit", row === page.rows[0]);
      element.classList.toggle("calling", page.rows.lastIndexOf(row) > 0);
      element.classList.toggle("old", Boolean(line?.is_old));
      element.classList.toggle("faulty", row === page.rows[0] && page.step === page.fault);
    });
    requestAnimationFrame(() => bringIntoSight(listing, lines[page.rows[0]]));
  }

  function draw() {
    const page = model.get("_page");
    const focused = root.getRootNode().activeElement;
    const hadFocus = root.contains(focused);
    const tick = (kind, step) => h(`i.${kind}`, { style: `left:${(100 * step) / Math.max(1, page.steps - 1)}%` });
    who.textContent = `work-item ${outline.items[page.item]}`;
    where.textContent = page.where;
    count.textContent = `step ${page.step.toLocaleString("en")} of ${(page.steps - 1).toLocaleString("en")}`;
    slider.max = page.steps - 1;
    slider.setAttribute("aria-valuetext", `${count.textContent}, ${page.where}`);
    ticks.replaceChildren(...present([page.barriers.map((step) => tick("local", step)), page.fault !== null && tick("trouble", page.fault)]));
    cut.textContent = page.cut;
    cut.hidden = !page.cut;
    message.textContent = page.message;
    progress.textContent = page.cards ? "" : `Replaying the group: ${page.ready} of ${outline.items.length}.`;
    drawSource(page);
    stack.replaceChildren(...callStack(page, send));
    for (const holder of [cards, branch]) {
      const own = page.cards?.filter(({ kind }) => (kind === "branch") === (holder === branch));
      holder.setAttribute("aria-busy", !own);
      if (own) holder.replaceChildren(...own.map((card) => gridCard(card, send, cursors)));
    }
    if (hadFocus && !focused.isConnected) {
      const again = [...root.querySelectorAll("[data-focus]")].find((each) => each.dataset.focus === focused.dataset.focus);
      (again ?? root).focus({ preventScroll: true });
    }
    queue.flush();
  }

  const listeners = Object.entries({ "change:_page": draw, "msg:custom": queue.answered });
  for (const [event, listener] of listeners) model.on(event, listener);
  el.append(root);
  draw();
  const releaseKeys = shareKeys(root);
  return () => {
    releaseKeys();
    for (const [event, listener] of listeners) model.off(event, listener);
  };
}

export default { render };
