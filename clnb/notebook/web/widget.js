import { mount } from "./shell.js";

function render({ model, el }) {
  let loading;
  // Python sends the views' script when the first one is opened, so a closed inspector is small.
  async function load() {
    const { script, style } = model.get("_view_assets");
    const url = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
    const { views } = await import(url).finally(() => URL.revokeObjectURL(url));
    return { views, style };
  }
  return mount(model, el, () => (loading ??= load()));
}

export default { render };
