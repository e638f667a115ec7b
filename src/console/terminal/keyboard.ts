import type { Terminal as Xterm } from "@xterm/xterm";

export const LEAVING_HINT = "Ctrl-Shift-Period leaves the terminal";

/** Decides which keys are the page's and which the program's. */
export function adaptToKeyboard(xterm: Xterm): undefined {
  // A phone's keyboard rewrites words after they are sent, so there it belongs to the prompt box alone.
  if (matchMedia("(pointer: coarse)").matches) xterm.textarea?.setAttribute("inputmode", "none");
  else xterm.focus();
  xterm.textarea?.setAttribute("aria-label", `Terminal. ${LEAVING_HINT}.`);
  xterm.attachCustomKeyEventHandler((event) => {
    const { type, ctrlKey, shiftKey, code } = event;
    const shortcut = ctrlKey && shiftKey ? SHORTCUTS[code] : undefined;
    if (!shortcut) return !(code === "Tab" && xterm.options.disableStdin);
    event.preventDefault();
    if (type === "keydown") shortcut();
    return false;
  });
}

const SHORTCUTS: Record<string, () => unknown> = {
  // Tab belongs to the program while it can be typed at, so there has to be another way out.
  Period: () => document.querySelector<HTMLElement>("header :is([href], button)")?.focus(),
  // Ctrl-C interrupts. Unlike `navigator.clipboard`, this also works on a page served over plain HTTP.
  KeyC: () => document.execCommand("copy"),
};
