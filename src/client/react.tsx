"use client";

import type { ITerminalOptions } from "@xterm/xterm";
import { type CSSProperties, type ReactElement, type ReactNode, useEffect, useMemo, useRef } from "react";
import { Baton } from "./baton.ts";
import type { TerminalConnection } from "./connection/connection.ts";
import { describeStatus } from "./connection/describe.ts";
import type { AttachOptions } from "./connection/options.ts";
import type { ConnectionStatus } from "./connection/status.ts";
import type { TokenProvider } from "./credential.ts";
import { type TerminalControls, useTerminal } from "./use-terminal.ts";

export { type TerminalControls, type TerminalView, type UseTerminalOptions, useTerminal } from "./use-terminal.ts";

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

/** A live terminal that fills its box. Import `@xterm/xterm/css/xterm.css` once beside it. */
export function BatonTerminal(props: BatonTerminalProps): ReactElement {
  const { url, sandboxId, sessionId, token, renderStatus = statusBar, className, style, ...options } = props;
  const latestToken = useRef(token);
  useEffect(() => {
    latestToken.current = token;
  });
  const terminal = useMemo(
    () => new Baton({ url, token: () => latestToken.current() }).sandbox(sandboxId).terminal(sessionId),
    [url, sandboxId, sessionId],
  );
  const { container, ...controls } = useTerminal(terminal, options);
  const background = props.xtermOptions?.theme?.background ?? "#000";
  return (
    <div className={className} data-state={controls.status.state} style={{ ...FRAME, background, ...style }}>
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
