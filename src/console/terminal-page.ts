import "@xterm/xterm/css/xterm.css";
import { Terminal as Xterm } from "@xterm/xterm";
import {
  type AttachOptions,
  type ConnectionStatus,
  describeLostInput,
  describeStatus,
  type Terminal,
  type TerminalConnection,
  type TerminalInfo,
} from "../client/index.ts";
import { BatonAddon } from "../client/xterm.ts";
import { remembered } from "./address.ts";
import { h, showPage } from "./dom.ts";
import { XTERM_OPTIONS } from "./xterm-options.ts";

export type TerminalPage = {
  terminal: Terminal;
  /** Absent if nothing has run in the session. */
  info?: TerminalInfo;
  holderId: string;
  /** The most that this person can do here. */
  may: "watch" | "control" | "start";
  signal: AbortSignal;
};

const NOTICE_MS = 6000;

/** A reload keeps the claim that this tab had, and never takes one. */
const claimName = ({ incarnationId }: ConnectionStatus | TerminalInfo): string => `control.${incarnationId}`;

function joining({ info, may }: TerminalPage): AttachOptions {
  if (!info || (may === "start" && info.kind === "plain" && !info.isRunning)) return {};
  const { incarnationId, kind } = info;
  const control = remembered.get(claimName(info));
  if (control && may !== "watch") return { incarnationId, control: JSON.parse(control) };
  return { incarnationId, observe: may === "watch" || kind === "interactive" };
}

export function showTerminal(page: TerminalPage): void {
  const { terminal, info, holderId, may, signal } = page;
  const state = h("span", { className: "state", role: "status" });
  const viewers = h("span", { className: "viewers" });
  const action = h("button", { className: "primary", hidden: true });
  const notice = h("p", { className: "notice", role: "alert" });
  const screen = h("div", { className: "screen" });
  const name = info?.name ?? terminal.id;
  showPage(
    name,
    [h("span", { className: "name" }, name), viewers, state, action],
    h("div", { className: "terminal-frame" }, screen),
    notice,
  );

  let noticeTimer: ReturnType<typeof setTimeout> | undefined;
  const tell = (text: string): void => {
    notice.textContent = text;
    clearTimeout(noticeTimer);
    noticeTimer = setTimeout(() => notice.replaceChildren(), NOTICE_MS);
  };

  const actionFor = ({ state, kind }: ConnectionStatus): [string, () => unknown] | undefined => {
    if (kind === "plain")
      return state === "exited" && may === "start" ? ["New shell", () => addon.restart()] : undefined;
    if (state === "live") return ["Hand back", () => addon.connection.release()];
    if (may === "watch" || (state !== "observing" && state !== "displaced")) return undefined;
    return ["Take control", () => addon.connection.take().catch(({ message }: Error) => tell(message))];
  };

  const render = (status: ConnectionStatus): void => {
    state.dataset.state = status.state;
    state.textContent = describeStatus(status);
    const count = status.presence?.viewerCount ?? 0;
    viewers.textContent = count > 1 ? `${count} viewers` : "";
    const [label = "", act] = actionFor(status) ?? [];
    action.hidden = !act;
    action.textContent = label;
    action.onclick = () => {
      act?.();
      xterm.focus();
    };
  };

  const onConnection = (connection: TerminalConnection): void => {
    render(connection.status);
    connection.on("status", render);
    connection.on("inputLost", (lost) => tell(describeLostInput(lost)));
    connection.on("error", ({ message }) => tell(message));
    connection.on("control", (control) => remembered.set(claimName(connection.status), JSON.stringify(control)));
  };

  const xterm = new Xterm(XTERM_OPTIONS);
  const addon = new BatonAddon(terminal, { ...joining(page), holderId, onConnection });
  xterm.open(screen);
  xterm.loadAddon(addon);
  xterm.focus();
  signal.addEventListener("abort", () => xterm.dispose());
}
