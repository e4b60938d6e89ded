import { drawArguments } from "./arguments.js";
import { drawCode } from "./code.js";
import { drawDescriptors } from "./descriptors.js";
import { drawRequirements } from "./requirements.js";
import { drawStorage } from "./storage.js";
import { drawWhatIf } from "./what_if.js";

/** Each takes its data and the shell's context, and gives elements. */
export const views = {
  arguments: drawArguments,
  descriptors: drawDescriptors,
  storage: drawStorage,
  requirements: drawRequirements,
  code: drawCode,
  what_if: drawWhatIf,
};
