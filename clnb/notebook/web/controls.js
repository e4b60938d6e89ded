import { h, names } from "./dom.js";

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Buttons of which one is pressed. `choices` has pairs of a value and a label. */
export function segmented(label, choices, current, choose) {
  const buttons = choices.map(([value, text]) => {
    const onclick = () => {
      buttons.forEach((each, i) => each.setAttribute("aria-pressed", choices[i][0] === value));
      choose(value);
    };
    const focus = `${label} ${value}`;
    return h("button", { "aria-pressed": value === current, "data-focus": focus, onclick }, text);
  });
  return h("div.clnb-segmented", { role: "group", "aria-label": label }, buttons);
}

/** A name in its family's colour. That of an argument is a button, which selects it. */
export function nameChip({ kernel, name, family }, isArgument, ...extra) {
  const label = h("b", { title: name }, name);
  if (!isArgument) return h(`span.clnb-chip.${family}`, {}, label, extra);
  const attributes = { ...names(kernel, name), "data-focus": `name ${kernel} ${name}` };
  return h(`button.clnb-chip.${family}`, attributes, label, extra);
}
