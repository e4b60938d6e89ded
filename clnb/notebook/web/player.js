import { h } from "./dom.js";

/**
 * An animation's buttons and its picture. The page asks for a frame once the last has come, and
 * only once for each time that it paints. So frames never pile up, and a hidden tab asks for none.
 */
function render({ model, el }) {
  const toggle = h("button.jupyter-button", { onclick: () => setPlaying(!model.get("playing")) });
  const step = h("button.jupyter-button", { onclick: () => model.send("step") }, "Step");
  const counter = h("span.clnb-frame-number");
  const picture = h("img", { style: "display:block;margin:4px 0;max-width:100%" });
  let isWaiting = false;
  let hasPainted = true;
  let isGone = false;

  function setPlaying(value) {
    model.set("playing", value);
    model.save_changes();
  }

  function askForFrame() {
    if (isGone || isWaiting || !hasPainted || !model.get("playing")) return;
    isWaiting = true;
    hasPainted = false;
    model.send("frame");
    requestAnimationFrame(() => {
      hasPainted = true;
      askForFrame();
    });
  }

  function answered() {
    isWaiting = false;
    askForFrame();
  }

  function showState() {
    toggle.textContent = model.get("playing") ? "Pause" : "Play";
    counter.textContent = `Frame ${model.get("number").toLocaleString("en")}`;
    askForFrame();
  }

  function showPicture() {
    const old = picture.src;
    picture.src = URL.createObjectURL(new Blob([model.get("png")], { type: "image/png" }));
    picture.width = model.get("width");
    picture.alt = model.get("description");
    const release = () => URL.revokeObjectURL(old);
    picture.decode().then(release, release);
  }

  const listeners = Object.entries({
    "change:playing": showState,
    "change:number": showState,
    "change:png": showPicture,
    "msg:custom": answered,
  });
  for (const [event, listener] of listeners) model.on(event, listener);
  for (const button of [toggle, step]) button.style = "width:6em;margin:2px 8px 2px 0";
  el.append(h("div", {}, toggle, step, counter), picture);
  showPicture();
  showState();
  return () => {
    isGone = true;
    for (const [event, listener] of listeners) model.off(event, listener);
    URL.revokeObjectURL(picture.src);
  };
}

export default { render };
