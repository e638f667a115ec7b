import type { Terminal as Xterm } from "@xterm/xterm";
import { type ReactElement, useState } from "react";
import type { TerminalConnection } from "../../client/index.ts";
import { sleep } from "../../client/retry.ts";
import type { TerminalView } from "../../client/use-terminal.ts";
import { useAction } from "../hooks.ts";

type Key = { label: string; name?: string; bytes: string };

const CONTROL_KEYS = [..."CDZLRU"].map(
  (letter): Key => ({ label: letter, name: `Ctrl-${letter}`, bytes: String.fromCharCode(letter.charCodeAt(0) & 0x1f) }),
);
/** An agent takes an Enter that comes hard on a paste for part of it. */
const BEFORE_ENTER_MS = 400;

const KEYS: Key[] = [
  { label: "Esc", bytes: "\x1b" },
  { label: "Tab", bytes: "\t" },
  { label: "←", name: "Left", bytes: "\x1b[D" },
  { label: "↓", name: "Down", bytes: "\x1b[B" },
  { label: "↑", name: "Up", bytes: "\x1b[A" },
  { label: "→", name: "Right", bytes: "\x1b[C" },
];

/** Pastes the text and presses Enter. False if the text may not have arrived, and then Enter is not pressed. */
async function submit(xterm: Xterm, connection: TerminalConnection, text: string): Promise<boolean> {
  let lost = false;
  const stopListening = connection.on("inputLost", () => {
    lost = true;
  });
  try {
    // An escape in the text could end the paste early.
    if (text) xterm.paste(text.replace(/[^\P{Cc}\n\t]/gu, ""));
    await connection.flush();
    if (text && connection.status.kind === "interactive") await sleep(BEFORE_ENTER_MS);
    if (lost) return false;
    connection.write("\r");
    return true;
  } finally {
    stopListening();
  }
}

/** A native text box, in which a phone can autocorrect and dictate before anything is sent, and the keys that it lacks. */
export function Dock({ xterm, addon, status }: TerminalView): ReactElement {
  const [text, setText] = useState("");
  const [control, setControl] = useState(false);
  const sending = useAction();
  const live = status.state === "live";
  const send = (): void => {
    if (!live || !xterm || !addon) return;
    sending.run(async () => {
      if (await submit(xterm, addon.connection, text))
        setText((now) => (now.startsWith(text) ? now.slice(text.length) : now));
    });
  };
  const press = ({ bytes }: Key): void => {
    addon?.connection.write(xterm?.modes.applicationCursorKeysMode ? bytes.replace("[", "O") : bytes);
    setControl(false);
  };
  // Otherwise a button would take the focus, and the keyboard would close.
  const keepFocus = (event: { preventDefault(): void }): void => event.preventDefault();
  return (
    <div className="dock">
      <fieldset disabled={!live} aria-label="Keys" onMouseDown={keepFocus}>
        <button type="button" aria-pressed={control} onClick={() => setControl(!control)}>
          Ctrl
        </button>
        {(control ? CONTROL_KEYS : KEYS).map((key) => (
          <button key={key.label} type="button" aria-label={key.name} onClick={() => press(key)}>
            {key.label}
          </button>
        ))}
      </fieldset>
      <textarea
        aria-label="Prompt"
        placeholder={live || status.role !== "observer" ? "Type here" : "Take control to send"}
        rows={1}
        autoCapitalize="none"
        enterKeyHint="send"
        value={text}
        onChange={({ target }) => setText(target.value)}
        onKeyDown={(event) => {
          if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
          event.preventDefault();
          send();
        }}
      />
      <button
        type="button"
        className="primary"
        disabled={!live}
        aria-busy={sending.busy}
        onMouseDown={keepFocus}
        onClick={send}
      >
        {text ? "Send" : "Enter"}
      </button>
    </div>
  );
}
