const SUPPRESS = "data-lm-suppress-shortcuts";

/** Saving and running a cell are JupyterLab's, and so is any other chord outside a text box. */
function isForNotebook({ key, target, ctrlKey, metaKey, altKey, shiftKey }) {
  const isChord = ctrlKey || metaKey || altKey;
  if (key === "Enter") return isChord || shiftKey;
  return isChord && (key.toLowerCase() === "s" || !target.matches("input"));
}

/**
 * Keep JupyterLab from taking Enter, the arrows and letters inside an element, but leave it its
 * own keys. Gives a function that undoes this.
 */
export function shareKeys(root) {
  const decide = (event) => {
    if (root.contains(event.target)) root.toggleAttribute(SUPPRESS, !isForNotebook(event));
  };
  // On the window, to come before JupyterLab's listener on the document.
  window.addEventListener("keydown", decide, true);
  return () => window.removeEventListener("keydown", decide, true);
}
