import { expect, it, vi } from "vitest";
import { type SlotHost, TerminalSlot } from "../../../src/sidecar/session/terminal-slot.ts";
import type { RawInput } from "../../../src/sidecar/terminal/input-queue.ts";
import type { Terminal } from "../../../src/sidecar/terminal/terminal.ts";

it("types neither a number that it has had nor one past a gap, for each writer by itself", () => {
  const slot = new TerminalSlot({ send: vi.fn() } as unknown as SlotHost);
  const typed: string[] = [];
  slot.terminal = { type: ({ bytes }: RawInput) => void typed.push(Buffer.from(bytes).toString()) } as Terminal;
  const frames: [writer: number, seq: number, text: string][] = [
    [7, 1, "a"],
    [7, 1, "again"],
    [7, 3, "early"],
    [8, 1, "b"],
    [7, 2, "c"],
  ];
  for (const [writer, seq, text] of frames) slot.input({ generation: 1, writer, seq, bytes: Buffer.from(text) });
  expect(typed).toEqual(["a", "b", "c"]);
});
