import { afterEach, beforeEach, expect, it, vi } from "vitest";
import type { DrivenTerminal } from "../../../src/sidecar/harness/contracts.ts";
import { TerminalDriver } from "../../../src/sidecar/harness/drive/driver.ts";
import { markedBox } from "../../../src/sidecar/harness/drive/input-box.ts";
import { Screen } from "../../../src/sidecar/screen/index.ts";

const RULES = { inputBox: markedBox(/^>( |$)/), working: /esc to interrupt/ };
const IDLE = "> ";
const WORKING = "esc to interrupt\r\n> ";
const ASKING = "Run it? (y/n) ";

interface Agent {
  /** What has been reported since it was first idle. */
  states: string[];
  shows(text: string, forMs: number): void;
  submit(): void;
}

function idleAgent(): Agent {
  const screen = new Screen({ cols: 80, rows: 24 }, { reply: () => {}, busy: () => {} });
  const terminal: DrivenTerminal = {
    pid: process.pid,
    ttyPath: "",
    foregroundName: () => "agent",
    catchUp: () => true,
    screen,
    turn: () => Promise.resolve(),
  };
  const states: string[] = [];
  const options = { rules: RULES, typedPrompt: undefined, promptInArgs: false };
  const driver = new TerminalDriver(terminal, options, ({ state }) => void states.push(state));
  const shows = (text: string, forMs: number): void => {
    const bytes = Buffer.from(`\x1b[?2004h\x1b[H\x1b[J${text}`);
    screen.write(bytes);
    driver.sawOutput(bytes);
    vi.advanceTimersByTime(forMs);
  };
  shows(IDLE, 1000);
  expect(states.splice(0)).toEqual(["idle"]);
  return { states, shows, submit: () => driver.sawInput(Buffer.from("\r")) };
}

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

it.each([400, 10_000])("an agent that empties its box %i ms after Enter is idle only after its turn", (lateMs) => {
  const { states, shows, submit } = idleAgent();
  shows("> go", 1000);
  submit();
  vi.advanceTimersByTime(lateMs);
  shows(IDLE, 2000);
  shows(WORKING, 1000);
  expect(states).toEqual(["working"]);
  shows(IDLE, 300);
  expect(states).toEqual(["working", "idle"]);
});

it("an agent that never shows work for a prompt is idle again", () => {
  const { states, shows, submit } = idleAgent();
  submit();
  shows(IDLE, 3500);
  expect(states).toEqual(["working", "idle"]);
});

it("an agent is not idle between a turn and the prompt that was queued behind it", () => {
  const { states, shows, submit } = idleAgent();
  shows(WORKING, 1000);
  submit();
  shows(WORKING, 10_000);
  shows(ASKING, 300);
  shows(WORKING, 10_000);
  shows(IDLE, 2000);
  shows(WORKING, 1000);
  expect(states).toEqual(["working", "blocked", "working"]);
  shows(IDLE, 3500);
  shows(WORKING, 1000);
  shows(IDLE, 300);
  expect(states.slice(3)).toEqual(["idle", "working", "idle"]);
});
