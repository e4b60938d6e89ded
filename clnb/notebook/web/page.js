import { mount, suits } from "./shell.js";
import { views } from "./views.js";

const report = JSON.parse(document.getElementById("report").textContent);
const pageState = {
  _outline: report.outline,
  view: "arguments",
  kernel: report.outline.kernels[0]?.name,
  what_if: report.outline.switches,
};
const changes = new EventTarget();

/** Stands in for Python: every page that could be asked for is already here. */
const pageModel = {
  get: (name) =>
    name === "_page" ? report.pages.find((page) => suits(page, pageModel)) : pageState[name],
  set(name, value) {
    if (pageState[name] === value) return;
    pageState[name] = value;
    if (name === "selection" && value) pageModel.set("kernel", value[0]);
    changes.dispatchEvent(new Event(`change:${name}`));
  },
  on: (event, listener) => changes.addEventListener(event, listener),
  save_changes() {},
};

mount(pageModel, document.querySelector("main"), async () => ({ views, style: "" }));
