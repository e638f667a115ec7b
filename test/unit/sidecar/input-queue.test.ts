import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { BatonError } from "../../../src/protocol/errors.ts";
import { InputQueue } from "../../../src/sidecar/terminal/input-queue.ts";

/** A PTY that takes only as many bytes as it has been given room for. */
function setUp(room: number) {
  const pty = { room, text: "", tries: 0 };
  const write = (bytes: Uint8Array): number => {
    const taken = Math.min(pty.room, bytes.length);
    pty.tries++;
    pty.room -= taken;
    pty.text += Buffer.from(bytes.subarray(0, taken)).toString();
    return taken;
  };
  const queue = new InputQueue({ write, typed: () => {} }, 4096);
  const type = (generation: number, text: string): void => queue.push({ generation, bytes: Buffer.from(text) });
  const prompt = (generation: number, text: string, deadlineMs?: number): Promise<string> =>
    queue
      .turn({ generation, deadlineMs }, async (turn) => {
        await turn.write(text);
        await turn.write("\r");
      })
      .then(
        () => "done",
        (error: BatonError) => error.code,
      );
  const read = async (): Promise<string> => {
    pty.room = Number.POSITIVE_INFINITY;
    await vi.advanceTimersByTimeAsync(1000);
    return pty.text;
  };
  return { pty, queue, type, prompt, read };
}

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

describe("a fence", () => {
  it("takes older input off the queue, so that none follows the new holder's", async () => {
    const { queue, type, read } = setUp(2);
    type(1, "rm -rf");
    type(1, " /");
    queue.fence({ generation: 2, open: true });
    type(2, "!");
    expect(await read()).toBe("rm!");
  });

  it("refuses a prompt whose first byte the PTY has not taken", async () => {
    const { queue, prompt, read } = setUp(0);
    const prompted = prompt(1, "old");
    await vi.advanceTimersByTimeAsync(10);
    queue.fence({ generation: 1, open: false });
    expect([await prompted, await read()]).toEqual(["STALE_STATE", ""]);
  });

  it("lets a prompt that has begun finish, Enter included, before the next holder", async () => {
    const { queue, type, prompt, read } = setUp(1);
    const prompted = prompt(1, "old");
    await vi.advanceTimersByTimeAsync(10);
    queue.fence({ generation: 2, open: true });
    type(2, "new");
    expect([await read(), await prompted]).toEqual(["old\rnew", "done"]);
  });
});

describe("a prompt", () => {
  it("is refused at its deadline, and never typed later", async () => {
    const { type, prompt, read } = setUp(0);
    type(1, "stuck");
    const prompted = prompt(1, "late", 500);
    await vi.advanceTimersByTimeAsync(500);
    expect([await prompted, await read()]).toEqual(["NOT_ACCEPTING_INPUT", "stuck"]);
  });

  it("that an exit cuts short is not known, where one that had not begun is refused", async () => {
    const { queue, prompt } = setUp(1);
    const outcomes = [prompt(1, "first"), prompt(1, "second")];
    await vi.advanceTimersByTimeAsync(10);
    queue.close(new BatonError("INVALID_STATE", "The process has exited."));
    expect(await Promise.all(outcomes)).toEqual(["SIDECAR_UPSTREAM_UNAVAILABLE", "INVALID_STATE"]);
  });
});

describe("an answer to a query", () => {
  it("passes a turn that is waiting", async () => {
    const { queue, read } = setUp(100);
    void queue.turn({}, () => new Promise(() => {}));
    queue.reply(Buffer.from("<answer>"));
    expect(await read()).toBe("<answer>");
  });

  it("never lands inside other input", async () => {
    const { queue, type, read } = setUp(2);
    type(1, "first");
    type(1, "second");
    queue.reply(Buffer.from("<answer>"));
    expect(await read()).toBe("first<answer>second");
  });
});

describe("a full PTY", () => {
  it("has input refused whole past the limit, and taken again once it has read", async () => {
    const { type, read } = setUp(0);
    type(1, "a".repeat(4000));
    expect(() => type(1, "b".repeat(100))).toThrow(/queue of 4096 bytes is full/);
    await read();
    type(1, "c".repeat(4096));
    expect(await read()).toBe("a".repeat(4000) + "c".repeat(4096));
  });

  it("is tried a few times a second", async () => {
    const { pty, type } = setUp(0);
    type(1, "x");
    await vi.advanceTimersByTimeAsync(10_000);
    expect(pty.tries).toBeLessThan(200);
  });
});
