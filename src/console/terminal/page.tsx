// Imported here too, so that they load beside the page and not after it.
import "@xterm/xterm";
import "../../client/xterm.ts";
import "@xterm/xterm/css/xterm.css";
import "./terminal.css";
import type { Terminal as Xterm } from "@xterm/xterm";
import { type ReactElement, useEffect, useState } from "react";
import {
  type ConnectionState,
  describeStatus,
  isFinal,
  type Presence,
  type Terminal,
  type TerminalInfo,
} from "../../client/index.ts";
import { useTerminal } from "../../client/use-terminal.ts";
import { hrefOf } from "../address.ts";
import { Badge, Button, Confirm, Menu, Page, type Tone } from "../ui.tsx";
import { counted } from "../words.ts";
import { rememberControl, rememberedControl } from "./claim.ts";
import { Dock } from "./dock.tsx";
import { ShareDialog } from "./share.tsx";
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
  useEffect(() => xterm && adaptToInput(xterm), [xterm]);

  const { state, presence, kind = info?.kind } = status;
  const ended = isFinal(state);
  const name = info?.name ?? terminal.id;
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
      <span className="state" role="status">
        <Badge tone={TONES[state]}>{describeStatus(status)}</Badge>
      </span>
      {presence && !ended && <Viewers presence={presence} />}
      {take && (
        <Button kind="primary" onClick={take}>
          Take control
        </Button>
      )}
      {release && <Button onClick={release}>Hand back</Button>}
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
    <Page title={name} bar={bar} fill>
      <div className="terminal-frame">
        <div ref={container} className="screen" />
        {ended && !status.size && <p className="farewell">{status.error?.message}</p>}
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

function Viewers({ presence: { viewers, viewerCount } }: { presence: Presence }): ReactElement {
  const label = (
    <>
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <path d="M1 8c2-3.3 4.3-5 7-5s5 1.7 7 5c-2 3.3-4.3 5-7 5s-5-1.7-7-5z" />
        <circle cx="8" cy="8" r="2" />
      </svg>
      {viewerCount}
    </>
  );
  return (
    <Menu label={label} name={counted(viewerCount, "viewer")}>
      <ul>
        {viewers.map(({ subject, role }, place) => (
          <li key={place}>
            <bdi>{subject ?? "An API client"}</bdi> <small>{role === "writer" ? "can type" : "watching"}</small>
          </li>
        ))}
        {viewerCount > viewers.length && <li className="quiet">and {viewerCount - viewers.length} more</li>}
      </ul>
    </Menu>
  );
}

function adaptToInput(xterm: Xterm): undefined {
  // A phone's keyboard rewrites words after they are sent, so there it belongs to the prompt box alone.
  if (matchMedia("(pointer: coarse)").matches) xterm.textarea?.setAttribute("inputmode", "none");
  else xterm.focus();
  xterm.textarea?.setAttribute("aria-label", "Terminal. Control Shift Period leaves it.");
  xterm.attachCustomKeyEventHandler(({ ctrlKey, shiftKey, code }) => {
    // Tab belongs to the program while it can be typed at, so there has to be another way out.
    const leaves = ctrlKey && shiftKey && code === "Period";
    if (leaves) document.querySelector<HTMLElement>("header .brand")?.focus();
    return !leaves && !(code === "Tab" && xterm.options.disableStdin);
  });
}
