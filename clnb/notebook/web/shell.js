import { h, names, present } from "./dom.js";
import { shareKeys } from "./keys.js";

const PATIENCE_MS = 2000;
const MANY_KERNELS = 8;

/** Whether a page from Python is the one for the model's present state. */
export function suits(page, model) {
  const switches = Object.entries(page.switches ?? {});
  return (
    page.view === model.get("view") &&
    (page.kernel ?? model.get("kernel")) === model.get("kernel") &&
    switches.every(([name, value]) => model.get("what_if")[name] === value)
  );
}

/** The frame of the inspector: the kernel, its arguments, the tabs, and the open view. */
export function mount(model, container, loadViews) {
  const outline = model.get("_outline");
  const hasTabs = outline.views.length > 1;
  const memory = {}; // what the views keep between drawings, such as a sort order
  const set = (name, value) => {
    model.set(name, value);
    model.save_changes();
  };
  const chips = h("div.clnb-chips");
  const changes = h("ul.clnb-changes", { "aria-label": "Changes since the last run" });
  const picker = kernelPicker(outline.kernels, () => model.get("kernel"), (k) => set("kernel", k));
  const tabs = outline.views.map(([view, title]) => {
    const onclick = () => set("view", model.get("view") === view ? null : view);
    return h("button.clnb-tab", { "data-view": view, onclick }, title);
  });
  const waiting = h("div.clnb-waiting", { role: "status" });
  const panel = h("div.clnb-panel", { role: "region" });
  const hiding = h("style", {}, model.get("_hiding_style"));
  const root = h(
    "div.clnb.clnb-live",
    {},
    hiding,
    h("div.clnb-head", {}, picker.element, chips),
    changes,
    hasTabs && h("div.clnb-tabs", { role: "group", "aria-label": "Views" }, tabs),
    waiting,
    panel,
  );

  function markSelection() {
    const [kernel, argument] = model.get("selection") ?? [];
    for (const each of root.querySelectorAll("[data-argument]")) {
      const isSelected = each.dataset.kernel === kernel && each.dataset.argument === argument;
      each.classList.toggle("selected", isSelected);
      if (each.tagName === "BUTTON") each.setAttribute("aria-pressed", isSelected);
    }
  }

  function drawHead() {
    const kernel = outline.kernels.find((each) => each.name === model.get("kernel"));
    picker.update();
    const chip = ([name, family, place]) => {
      const hasChanged = outline.changes.some((each) => each.kernel === kernel.name && each.argument === name);
      const selector = `button.clnb-chip.${family}.${hasChanged ? "changed" : ""}`;
      return h(selector, names(kernel.name, name), h("b", {}, name), " ", place);
    };
    chips.replaceChildren(...(kernel?.arguments ?? []).map(chip));
    markSelection();
  }

  let timer;
  let drawings = 0;
  async function drawPanel() {
    const [view, page, drawing] = [model.get("view"), model.get("_page"), ++drawings];
    const index = outline.kernels.findIndex((each) => each.name === model.get("kernel"));
    const isOpen = Boolean(view) && index >= 0;
    for (const tab of tabs) tab.setAttribute("aria-expanded", tab.dataset.view === view);
    clearTimeout(timer);
    waiting.textContent = "";
    hiding.media = "all";
    panel.hidden = !isOpen;
    panel.setAttribute("aria-busy", isOpen);
    if (!isOpen) return panel.replaceChildren();
    if (!suits(page, model)) {
      timer = setTimeout(() => {
        waiting.textContent = "Waiting for Python. If it has restarted, run the cell again.";
        hiding.media = "not all"; // meanwhile, the static tables serve
      }, PATIENCE_MS);
      return;
    }
    const { views, style } = await loadViews();
    if (drawing !== drawings) return;
    const kernel = outline.kernels[index];
    const context = { outline, kernel, index, model, memory, set, markSelection };
    const focused = panel.contains(document.activeElement) && document.activeElement.dataset.focus;
    panel.replaceChildren(...present([h("style", {}, style), views[view](page.data, context)]));
    panel.setAttribute("aria-label", outline.views.find(([name]) => name === view)[1]);
    panel.setAttribute("aria-busy", false);
    markSelection();
    if (focused) panel.querySelector(`[data-focus="${CSS.escape(focused)}"]`)?.focus();
  }

  root.addEventListener("click", ({ target }) => {
    const chosen = target.closest("[data-argument]");
    if (!chosen) return;
    const { kernel, argument } = chosen.dataset;
    set("selection", chosen.classList.contains("selected") ? null : [kernel, argument]);
  });
  root.addEventListener("keydown", ({ key }) => key === "Escape" && set("selection", null));
  model.on("change:selection", markSelection);
  model.on("change:kernel", drawHead);
  for (const name of ["view", "kernel", "what_if", "_page"]) model.on(`change:${name}`, drawPanel);
  if (outline.changes.length) {
    changes.append(h("li.clnb-faint", {}, "Since this cell last ran:"), ...outline.changes.map(changeItem));
  }
  container.append(root);
  drawHead();
  drawPanel();
  const releaseKeys = shareKeys(root);
  return () => {
    releaseKeys();
    clearTimeout(timer);
  };
}

function changeItem({ kernel, argument, change, breaks }) {
  const subject = [kernel, argument].filter(Boolean).join(", ");
  const warning = breaks && h("span", {}, " Breaks a host.");
  return h(`li.${breaks ? "breaks" : ""}`, {}, subject && h("b", {}, `${subject}: `), change, warning);
}

function kernelPicker(kernels, current, choose) {
  const all = kernels.map((each) => each.name);
  if (all.length < 2) return { element: h("b.clnb-name", {}, all[0] ?? "No kernels"), update() {} };
  const onchange = () => choose(list.value);
  const list = h("select.clnb-name", { "aria-label": "Kernel", onchange });
  const count = h("span.clnb-faint");
  const oninput = () => {
    if (matches().length && !matches().includes(current())) choose(matches()[0]);
    update();
  };
  const search = h("input", { type: "search", placeholder: "Find a kernel", oninput });
  const matches = () => all.filter((n) => n.toLowerCase().includes(search.value.toLowerCase()));
  function update() {
    const found = matches();
    const listed = all.filter((name) => found.includes(name) || name === current());
    list.replaceChildren(...listed.map((name) => h("option", {}, name)));
    list.value = current();
    const position = found.indexOf(current()) + 1;
    count.textContent = position ? `${position} of ${found.length}` : `${found.length} found`;
  }
  const element = h("div.clnb-picker", {}, list, count, all.length > MANY_KERNELS && search);
  return { element, update };
}
