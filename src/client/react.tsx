"use client";

import type { ITerminalOptions } from "@xterm/xterm";
import { type CSSProperties, type ReactElement, type ReactNode, useEffect, useRef, useState } from "react";
import { BatonError } from "../protocol/error-table.ts";
import { Baton } from "./baton.ts";
import type { TerminalConnection } from "./connection/connection.ts";
import { describeLostInput, describeStatus } from "./connection/describe.ts";
import type { AttachOptions } from "./connection/options.ts";
import type { ConnectionStatus } from "./connection/status.ts";
import type { TokenProvider } from "./credential.ts";
import type { BatonAddon } from "./xterm.ts";

/** What a status bar shows and can do. An action is present only while it makes sense. */
export type TerminalControls = {
  status: ConnectionStatus;
  /** A refusal or a loss of input, until the state next changes. */
  notice?: string;
  take?: () => void;
  release?: () => void;
  restart?: () => void;
};

export type BatonTerminalProps = Pick<AttachOptions, "command" | "cwd" | "env" | "observe" | "holderId"> & {
  url: string;
  sandboxId: string;
  sessionId: string;
  /** Fetches a token for this session from your backend. A new function does not reconnect. */
  token: TokenProvider;
  /** Read when the terminal is made. */
  xtermOptions?: ITerminalOptions;
  onStatus?: (status: ConnectionStatus) => void;
  onConnection?: (connection: TerminalConnection) => void;
  /** Replaces the built-in status bar. */
  renderStatus?: (controls: TerminalControls) => ReactNode;
  className?: string;
  style?: CSSProperties;
};

type View = Pick<TerminalControls, "status" | "notice">;

const CONNECTING: View = { status: { state: "connecting" } };

/** A live terminal that fills its box. Import `@xterm/xterm/css/xterm.css` once beside it. */
export function BatonTerminal(props: BatonTerminalProps): ReactElement {
  const { url, sandboxId, sessionId, observe, renderStatus = statusBar, className, style } = props;
  const container = useRef<HTMLDivElement>(null);
  const addon = useRef<BatonAddon>(undefined);
  const latest = useRef(props);
  const [view, setView] = useState(CONNECTING);
  const notify = (notice: string): void => setView((old) => ({ ...old, notice }));
  useEffect(() => {
    latest.current = props;
  });

  useEffect(() => {
    let unmounted = false;
    let dispose: (() => void) | undefined;
    const show = (status: ConnectionStatus): void => {
      if (unmounted) return;
      setView((old) => ({ status, notice: old.status.state === status.state ? old.notice : undefined }));
      latest.current.onStatus?.(status);
    };
    const tell = (notice: string): void => void (unmounted || setView((old) => ({ ...old, notice })));
    const onConnection = (connection: TerminalConnection): void => {
      show(connection.status);
      connection.on("status", show);
      // After the change of state that caused it, which would clear it.
      connection.on("inputLost", (lost) => queueMicrotask(() => tell(describeLostInput(lost))));
      connection.on("error", ({ message }) => tell(message));
      latest.current.onConnection?.(connection);
    };
    const mount = async (): Promise<void> => {
      // xterm.js cannot be loaded on a server. The wait also lets StrictMode's trial mount end before it dials.
      const [{ Terminal: Xterm }, { BatonAddon }] = await Promise.all([import("@xterm/xterm"), import("./xterm.ts")]);
      if (unmounted || !container.current) return;
      const { command, cwd, env, holderId, xtermOptions } = latest.current;
      const terminal = new Baton({ url, token: () => latest.current.token() }).sandbox(sandboxId).terminal(sessionId);
      const xterm = new Xterm(xtermOptions);
      dispose = () => xterm.dispose();
      xterm.open(container.current);
      addon.current = new BatonAddon(terminal, { command, cwd, env, observe, holderId, onConnection });
      xterm.loadAddon(addon.current);
    };
    setView(CONNECTING);
    mount().catch((error: Error) =>
      show({
        state: "failed",
        error: error instanceof BatonError ? error : new BatonError("INIT_FAILED", error.message),
      }),
    );
    return () => {
      unmounted = true;
      dispose?.();
    };
  }, [url, sandboxId, sessionId, observe]);

  const { state, kind, role } = view.status;
  const controls: TerminalControls = { ...view };
  const focus = (): void => container.current?.querySelector("textarea")?.focus();
  if (kind === "interactive" && state === "live") controls.release = () => addon.current?.connection.release();
  if (kind === "interactive" && !observe && (state === "observing" || state === "displaced")) {
    controls.take = () => void addon.current?.connection.take().then(focus, ({ message }: Error) => notify(message));
  }
  if (kind === "plain" && role === "writer" && state === "exited") {
    controls.restart = () => {
      addon.current?.restart();
      focus();
    };
  }
  const background = props.xtermOptions?.theme?.background ?? "#000";
  return (
    <div className={className} data-state={state} style={{ ...FRAME, background, ...style }}>
      <div ref={container} style={SCREEN} />
      {renderStatus(controls)}
    </div>
  );
}

const FRAME: CSSProperties = { display: "flex", flexDirection: "column", height: "100%", minHeight: 160 };
const SCREEN: CSSProperties = { flex: "1 1 0", minHeight: 0, overflow: "auto" };
// Its height is fixed, or a change of state would resize the process.
const BAR: CSSProperties = {
  display: "flex",
  flex: "none",
  alignItems: "center",
  gap: 8,
  height: 32,
  padding: "0 8px",
  background: "#24272e",
  color: "#e6e8ec",
  font: "13px system-ui, sans-serif",
};
const WORDS: CSSProperties = { flex: 1, overflow: "hidden", textOverflow: "ellipsis", whiteSpace: "nowrap" };

function statusBar({ status, notice, take, release, restart }: TerminalControls): ReactElement {
  const action = take ?? release ?? restart;
  return (
    <div style={BAR}>
      <span role="status" style={WORDS}>
        {notice ?? describeStatus(status)}
      </span>
      {action && (
        <button type="button" onClick={action}>
          {take ? "Take control" : release ? "Hand back" : "Restart"}
        </button>
      )}
    </div>
  );
}
