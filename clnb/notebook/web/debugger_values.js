import { h } from "./dom.js";

/** A value's name, which shows it across the group, and its text, which goes to where it was set. */
function valueButtons(value, page, send, key, tabindex) {
  const { name, text, part, effect } = value;
  const [watch, trace] = effect
    ? [["watch effect", page.item, ...effect], ["trace effect", page.item, ...effect]]
    : [["watch part", part[0], part[1]], ["trace part", page.item, page.step, ...part]];
  const button = (classes, label, title, command) => {
    const onclick = (event) => {
      event.stopPropagation();
      send(command);
    };
    return h(`button.${classes}`, { title, tabindex, onclick, "data-focus": `${key} ${name} ${command[0]}` }, label);
  };
  const state = value.is_invalid ? "invalid" : text === "?" ? "unset" : "";
  return [
    button("clnb-value-name", name, `Show ${name} across the group`, watch),
    button(`clnb-value.${state}`, text, `${text === "?" ? "Unset" : text}. Go to where it was assigned`, trace),
  ];
}

/** What a line read and assigned when it last ran. Only the current line's are tab stops. */
export function lineValues({ row, values, uses, has_more, outcome }, page, send) {
  const tabindex = row === page.rows[0] ? null : -1;
  const chip = (value) => {
    const [name, text] = valueButtons(value, page, send, `line ${row}`, tabindex);
    const kind = !value.verb ? "used" : value.verb === "is" ? "read" : "assigned";
    return h(`span.clnb-chip.${kind}`, {}, name, ` ${value.verb ?? "is"} `, text);
  };
  return [
    uses.map(chip),
    values.map(chip),
    has_more && h("span.clnb-faint", {}, "…"),
    outcome && h(`span.clnb-chip.clnb-outcome.${outcome === "false" ? "false" : "true"}`, {}, outcome),
  ];
}

function variableRows(variable, page, send, key) {
  const row = (value, classes) => {
    const [name, text] = value.is_local
      ? [h("span.clnb-value-name", {}, value.name), h("span.clnb-faint", {}, value.text)]
      : valueButtons(value, page, send, `${key} ${variable.name}`);
    const state = `${value.is_new ? "new" : ""}.${value.is_watched ? "watched" : ""}`;
    return h(`div.clnb-row.${classes}.${state}`, {}, name, text, h("small", { title: value.type }, value.type));
  };
  return [
    row(variable, ""),
    variable.parts?.map((part) => row(part, "part")),
    variable.has_more && h("small", {}, `Only the first ${variable.parts.length} are listed.`),
  ];
}

/** The current function first, and then each caller, with its variables. */
export function callStack(page, send) {
  return page.frames.map(({ function: name, line, step, variables }, depth) => {
    const attributes = { title: "Go back to this call", "data-focus": `frame ${depth}`, onclick: () => send(["seek", step]) };
    const label = [h("b", {}, name), h("span.clnb-faint", {}, depth ? `called it on ${line}` : line)];
    return h(
      "div.clnb-call-frame",
      { role: "group", "aria-label": `Variables of ${name}` },
      depth ? h("button.clnb-pane-title", attributes, label) : h("div.clnb-pane-title", {}, label),
      variables.map((variable) => variableRows(variable, page, send, `frame ${depth}`)),
    );
  });
}
