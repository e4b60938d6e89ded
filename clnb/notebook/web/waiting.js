import { h } from "./dom.js";

const PATIENCE_MS = 2000;

/** Says so when a control has moved and Python has not answered. */
async function render({ model, el }) {
  const notice = h("b", { role: "status" });
  const ids = model.get("controls").map((each) => each.replace("IPY_MODEL_", ""));
  const controls = await Promise.all(ids.map((id) => model.widget_manager.get_model(id)));
  let timer;
  const answered = () => {
    clearTimeout(timer);
    timer = undefined;
    notice.textContent = "";
  };
  const warn = () => {
    notice.textContent =
      "Waiting for Python, so the result below is not for these values. If Python has restarted, run the cell again.";
  };
  // Some controls send a value, and those that offer choices send an index.
  const moved = ({ changed }) => {
    if ("value" in changed || "index" in changed) timer ??= setTimeout(warn, PATIENCE_MS);
  };
  for (const control of controls) control.on("change", moved);
  model.on("change:answers", answered);
  el.append(notice);
  return () => {
    answered();
    for (const control of controls) control.off("change", moved);
  };
}

export default { render };
