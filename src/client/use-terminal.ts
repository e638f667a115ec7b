import type { ITerminalOptions, Terminal as Xterm } from "@xterm/xterm";
import { type RefObject, useEffect, useRef, useState } from "react";
import { BatonError } from "../protocol/error-table.ts";
import type { TerminalConnection } from "./connection/connection.ts";
import { describeLostInput } from "./connection/describe.ts";
import type { ConnectionStatus } from "./connection/status.ts";
import type { Terminal } from "./terminal.ts";
import type { BatonAddon, BatonAddonOptions } from "./xterm.ts";

/** What a status bar shows and can do. An action is present only while it makes sense. */
export type TerminalControls = {
  status: ConnectionStatus;
  /** A refusal or a loss of input, for a few seconds. */
  notice?: string;
  take?: () => void;
  release?: () => void;
  restart?: () => void;
};

export type TerminalView = TerminalControls & {
  /** For the element that the terminal is to fill. */
  container: RefObject<HTMLDivElement | null>;
  xterm?: Xterm;
  addon?: BatonAddon;
};

export type UseTerminalOptions = BatonAddonOptions & {
  xtermOptions?: ITerminalOptions;
  onStatus?: (status: ConnectionStatus) => void;
};

const CONNECTING: ConnectionStatus = { state: "connecting" };
const NOTICE_MS = 8000;

/** A terminal for a frame of your own. It starts again only when `terminal` or `observe` changes. */
export function useTerminal(terminal: Terminal, options: UseTerminalOptions = {}): TerminalView {
  const { observe } = options;
  const container = useRef<HTMLDivElement>(null);
  const latest = useRef(options);
  const [status, setStatus] = useState(CONNECTING);
  const [notice, setNotice] = useState<{ text: string }>();
  const [{ xterm, addon }, setParts] = useState<Pick<TerminalView, "xterm" | "addon">>({});
  useEffect(() => {
    latest.current = options;
  });
  useEffect(() => {
    const timer = notice && setTimeout(() => setNotice(undefined), NOTICE_MS);
    return () => clearTimeout(timer);
  }, [notice]);

  useEffect(() => {
    let unmounted = false;
    let mounted: Xterm | undefined;
    const show = (status: ConnectionStatus): void => {
      if (unmounted) return;
      setStatus(status);
      latest.current.onStatus?.(status);
    };
    const onConnection = (connection: TerminalConnection): void => {
      show(connection.status);
      setNotice(undefined);
      connection.on("status", show);
      connection.on("inputLost", (lost) => setNotice({ text: describeLostInput(lost) }));
      connection.on("error", ({ message }) => setNotice({ text: message }));
      latest.current.onConnection?.(connection);
    };
    const mount = async (): Promise<void> => {
      // xterm.js cannot be loaded on a server. The wait also lets StrictMode's trial mount end before it dials.
      const [{ Terminal: Xterm }, { BatonAddon }] = await Promise.all([import("@xterm/xterm"), import("./xterm.ts")]);
      if (unmounted || !container.current) return;
      const addon = new BatonAddon(terminal, { ...latest.current, observe, onConnection });
      mounted = new Xterm(latest.current.xtermOptions);
      mounted.open(container.current);
      mounted.loadAddon(addon);
      setParts({ xterm: mounted, addon });
    };
    setStatus(CONNECTING);
    mount().catch(({ message }: Error) => show({ state: "failed", error: new BatonError("INIT_FAILED", message) }));
    return () => {
      unmounted = true;
      mounted?.dispose();
    };
  }, [terminal, observe]);

  const view: TerminalView = { container, status, notice: notice?.text, xterm, addon };
  if (!xterm || !addon) return view;
  const { state, kind } = status;
  if (kind === "interactive" && state === "live") view.release = () => addon.connection.release();
  if (kind === "interactive" && !observe && (state === "observing" || state === "displaced")) {
    view.take = () => {
      setNotice(undefined);
      addon.connection.take().catch(({ message }: Error) => setNotice({ text: message }));
      xterm.options.disableStdin = false;
      xterm.focus();
    };
  }
  if (kind === "plain" && status.role === "writer" && state === "exited") {
    view.restart = () => {
      addon.restart();
      xterm.focus();
    };
  }
  return view;
}
