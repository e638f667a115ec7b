// Imported here too, so that they load beside the page and not after it.
import "@xterm/xterm";
import "../../client/xterm.ts";
import "@xterm/xterm/css/xterm.css";
import "./terminal.css";
import { type ReactElement, useEffect, useState } from "react";
import { type ConnectionState, describeStatus, isFinal, type Terminal, type TerminalInfo } from "../../client/index.ts";
import { useTerminal } from "../../client/use-terminal.ts";
import { hrefOf } from "../address.ts";
import { Confirm } from "../dialog.tsx";
import { Badge, Button, Menu, Page, type Tone } from "../ui.tsx";
import { rememberControl, rememberedControl } from "./claim.ts";
import { Dock } from "./dock.tsx";
import { adaptToKeyboard, LEAVING_HINT } from "./keyboard.ts";
import { ShareDialog } from "./share.tsx";
import { Viewers } from "./viewers.tsx";
import { XTERM_OPTIONS } from "./xterm-options.ts";

export type TerminalPageProps = {
  terminal: Terminal;
  /** Absent if nothing has run in the session, and then a shell is opened. */
  info?: TerminalInfo;
  holderId: string;
  /** The most that this person can do here. */
  may: "watch" | "control" | "manage";
};

const TONES: Record<ConnectionState, Tone> = {
  connecting: "attention",
  live: "good",
  observing: "quiet",
  displaced: "attention",
  offline: "attention",
  exited: "quiet",
  revoked: "bad",
  failed: "bad",
  closed: "quiet",
};

export function TerminalPage({ terminal, info, holderId, may }: TerminalPageProps): ReactElement {
  const view = useTerminal(terminal, {
    xtermOptions: XTERM_OPTIONS,
    incarnationId: info?.incarnationId,
    control: info && may !== "watch" ? rememberedControl(info.incarnationId) : undefined,
    observe: may === "watch",
    holderId,
    onConnection: (connection) =>
      connection.on("control", (control) => rememberControl(connection.status.incarnationId, control)),
  });
  const { container, status, notice, xterm, addon, take, release } = view;
  const [dialog, setDialog] = useState<"share" | "stop">();
  const close = (): void => setDialog(undefined);
  useEffect(() => xterm && adaptToKeyboard(xterm), [xterm]);

  const { state, presence, kind = info?.kind } = status;
  const ended = isFinal(state);
  const toggleControl = take ?? release;
  const name = info?.name || terminal.id;
  const here = { sandbox: terminal.sandbox.id, session: terminal.id };
  const stop = async (): Promise<unknown> =>
    kind === "plain" ? terminal.delete() : (await terminal.sandbox.session(terminal.id)).terminate();
  const newShell = (): void => {
    addon?.restart();
    xterm?.focus();
  };

  const bar = (
    <>
      <h1>{name}</h1>
      {state === "live" && <small className="hint">{LEAVING_HINT}</small>}
      <span className="state" role="status" title={describeStatus(status)}>
        <Badge tone={TONES[state]}>{describeStatus(status)}</Badge>
      </span>
      {presence && !ended && <Viewers presence={presence} />}
      {/* One button, so that the focus is still on it after a hand-back. */}
      {toggleControl && (
        <Button kind={take && "primary"} onClick={toggleControl}>
          {take ? "Take control" : "Hand back"}
        </Button>
      )}
      {may === "manage" && kind === "plain" && state === "exited" && (
        <Button kind="primary" onClick={newShell}>
          New shell
        </Button>
      )}
      {may === "manage" && (
        <Menu label="•••" name="More">
          {!ended && <Button onClick={() => setDialog("share")}>Share…</Button>}
          <a href={hrefOf({ view: "events", ...here })}>Events</a>
          <a href={hrefOf({ view: "recording", ...here })}>Recording</a>
          {!ended && <Button onClick={() => setDialog("stop")}>Stop…</Button>}
        </Menu>
      )}
    </>
  );
  return (
    <Page title={name} bar={bar} fill guest={may !== "manage"}>
      <div className="terminal-frame">
        <div ref={container} className="screen" />
        {!status.size && <p className="farewell">{status.error?.message}</p>}
      </div>
      {may !== "watch" && !ended && <Dock {...view} />}
      <p className="toast" role="alert">
        {notice}
      </p>
      {dialog === "share" && <ShareDialog terminal={terminal} onClose={close} />}
      {dialog === "stop" && (
        <Confirm title={`Stop ${name}?`} verb="Stop the process" work={stop} onClose={close}>
          This ends the process and all that it started, whoever has control.
        </Confirm>
      )}
    </Page>
  );
}
