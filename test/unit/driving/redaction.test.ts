import { Script } from "node:vm";
import * as fc from "fast-check";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { formatSecret } from "../../../src/protocol/secret-format.ts";
import { readPage } from "../../../src/sidecar/driving/pages.ts";
import { readScreen } from "../../../src/sidecar/driving/screen-text.ts";
import { Until } from "../../../src/sidecar/driving/until.ts";
import { waitAfterSend } from "../../../src/sidecar/driving/wait.ts";
import { RedactedChunks } from "../../../src/sidecar/redact/chunks.ts";
import { Redactor } from "../../../src/sidecar/redact/redactor.ts";
import { RedactSettings, secretValues } from "../../../src/sidecar/redact/secrets.ts";
import { RING_BYTES } from "../../../src/sidecar/screen/screen.ts";
import { FakeTerminal } from "./fake-terminal.ts";

const SECRET = "corrèct-horse-battery-staple";
const values = [SECRET, "true"];
const redactor = new Redactor(() => values);
const body = (length: number): string => "Zx9Qw7Er5Ty3Ui1Op".repeat(length).slice(0, length);
const page = (terminal: FakeTerminal, cursor = 0, format: "plain" | "raw" = "plain"): ReturnType<typeof readPage> =>
  readPage(redactor, terminal, { cursor, maxBytes: 12_000, format });

const SHAPED: [before: string, secret: string, after: string][] = [
  ["", `ghp_${body(36)}`, ""],
  ["", `github_pat_${body(22)}_${body(59)}`, ""],
  ["", `glpat-${body(20)}`, ""],
  ["_authToken=", `npm_${body(36)}`, ""],
  ["", `hf_${body(34)}`, ""],
  ["", `xoxb-1234-5678-${body(24)}`, ""],
  ['key: "', `sk-ant-api03-${body(90)}`, '"'],
  ["", `sk_live_${body(24)}`, ""],
  ["", `baton_root_${body(43)}`, ""],
  ["", formatSecret({ kind: "key", accountId: "root", id: "key-0123abcd" }), ""],
  ["", formatSecret({ kind: "sidecar", accountId: "root", sandboxId: "sbx-0123abcd" }), ""],
  ["", formatSecret({ kind: "join", accountId: "acct-abcd0123", id: "join-0123abcd" }), ""],
  ["redis://app:", "4711pass", "@cache"],
  ["", `AKIA${body(16).toUpperCase()}`, ""],
  ["", `AIza${body(35)}`, ""],
  ["", `eyJ${body(17)}.eyJ${body(60)}.${body(43)}`, ""],
  ["> Authorization: Bearer ", body(30), ""],
  ["DB_PASSWORD=", "s3cr3t!pass", ""],
  ["aws_secret_access_key = ", body(40), ""],
  ["postgres://app:", "s3cr3t", "@db/app"],
];

/** Makes the time between a read and a page the test's to choose, however busy the machine is. */
function stopClock(): void {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
}

describe("credential shapes", () => {
  it.each(SHAPED)("are redacted: %s%s%s", (before, secret, after) => {
    expect(redactor.text(`a ${before}${secret}${after} b`)).toBe(`a ${before}[REDACTED]${after} b`);
  });

  it("are found after any amount of other text", async () => {
    const filler = fc.string({ unit: fc.constantFrom("q", "q", "q", "q", ".", " ", "/"), maxLength: 90, size: "max" });
    await fc.assert(
      fc.property(filler, fc.constantFrom(...SHAPED), (text, [before, secret, after]) => {
        expect(redactor.text(`${text}:${before}${secret}${after} ${text}`)).toBe(
          `${text}:${before}[REDACTED]${after} ${text}`,
        );
      }),
      { numRuns: 2000 },
    );
  });

  it("include the body of a private key", () => {
    const key = (inside: string): string =>
      `-----BEGIN RSA PRIVATE KEY-----\r\n${inside}\r\n-----END RSA PRIVATE KEY-----\r\n`;
    expect(redactor.text(key(`${body(64)}\r\n${body(64)}\r\nAb==`))).toBe(key("[REDACTED]\r\n\r\n"));
  });

  it.each([
    "commit 3f786850e387550fdab836ed7e6dc881de23001b",
    "task-runner-with-a-rather-long-name and disk-usage-report-for-the-month",
    "npm_config_user_agent_and_more=npm hf_hub_download_with_retries()",
    "http://localhost:8080/a@b git@github.com:me/repo.git",
    "export API_TOKEN=$(cat token-file) PRIMARY_KEY=id",
    "Password: true",
    "ASIA and EURASIA",
  ])("leave alone: %s", (text) => {
    expect(redactor.text(text)).toBe(text);
  });
});

describe("pages", () => {
  it("never show any of a secret, wherever reads and pages end", async () => {
    stopClock();
    const secrets = fc.constantFrom(["", SECRET, ""] as const, ["-p", SECRET, ""] as const, ...SHAPED);
    const numbers = (min: number): fc.Arbitrary<number[]> => fc.array(fc.integer({ min, max: 60 }), { minLength: 1 });
    const formats = fc.constantFrom("plain" as const, "raw" as const);
    await fc.assert(
      fc.property(secrets, numbers(1), numbers(16), formats, ([before, secret, after], reads, pages, format) => {
        const terminal = new FakeTerminal();
        const bytes = Buffer.from(`one two ${before}${secret}${after} three`);
        let output = "";
        let cursor = 0;
        for (let at = 0, turn = 0; cursor < bytes.length; turn++) {
          const next = at + (reads[turn % reads.length] as number);
          terminal.print(bytes.subarray(at, next));
          at = next;
          if (at >= bytes.length) terminal.end();
          const page = readPage(redactor, terminal, { cursor, maxBytes: pages[turn % pages.length] as number, format });
          output += page.output;
          cursor = page.cursor;
        }
        expect(output).toBe(`one two ${before}[REDACTED]${after} three`);
      }),
      { numRuns: Number(process.env.PROPERTY_RUNS ?? 1000) },
    );
  });

  it("show no start of a secret however long it pauses, even in the middle of a word", () => {
    stopClock();
    const terminals = ["key: c", "mysql -pcor", "redis://app:4711"].map((text) => new FakeTerminal().print(text));
    vi.advanceTimersByTime(60_000);
    expect(terminals.map((terminal) => page(terminal).output)).toEqual(["key: ", "mysql -p", "redis://app:"]);
  });

  it("show a prompt, a port and a public prefix once output has paused", () => {
    stopClock();
    const known = [SECRET, `baton_sidecar_${body(40)}`, "https://hooks.example.com/T0123"];
    const withPrefixes = new Redactor(() => known);
    const texts = ["Calc> ", "Option c ", "$ npm", "plan b", "exec bash", "in ASIA", "http://localhost:3000"];
    const terminals = texts.map((text) => new FakeTerminal().print(text));
    vi.advanceTimersByTime(200);
    const request = { cursor: 0, maxBytes: 100, format: "plain" } as const;
    expect(terminals.map((terminal) => readPage(withPrefixes, terminal, request).output)).toEqual(texts);
  });

  it.each([
    ["Calc$", "matched", "Calc"],
    ["Cal[a-z]$", "deadline", "Cal"],
    ["^\\w{4}$", "deadline", "Cal"],
  ])(
    "show a prompt that ends like a secret's start only to a pattern that spells it out: %s",
    async (until, ...rest) => {
      const terminal = new FakeTerminal().print("Calc");
      const deadlineMs = rest[0] === "matched" ? undefined : 1;
      const request = { incarnationId: terminal.incarnationId, from: 0, until, deadlineMs };
      const { reason, output } = await waitAfterSend(redactor, terminal, request, new AbortController().signal);
      expect([reason, output]).toEqual(rest);
    },
  );

  it("try such a pattern again if a busy machine cut its try short", async () => {
    const { runInContext } = Script.prototype;
    let stalled = false;
    const tries = vi.spyOn(Script.prototype, "runInContext").mockImplementation(function (this: Script, ...args) {
      if (stalled || args[0].text !== "Calc") return runInContext.apply(this, args);
      stalled = true;
      throw new Error("Script execution timed out.");
    });
    onTestFinished(() => tries.mockRestore());
    const until = new Until(redactor, new FakeTerminal().print("Calc"), "Calc$", 0);
    let step = until.step();
    while (step === "more") step = until.step();
    expect([stalled, step]).toEqual([true, "matched"]);
  });

  it.each([
    ["bash", "corrèct-ho \rrse-battery-staple"],
    ["zsh", "corrèct-ho \r\x1b[Kr\rrse-battery-stapl \r\x1b[Ke\re"],
    ["node", "corrèct-ho \x1b[1Grse-battery-staple"],
  ])("find a secret that %s wraps as it echoes it", (_, echo) => {
    const { output } = page(new FakeTerminal().print(`${echo}\r\n`));
    expect(output.trim()).toBe("[REDACTED]");
  });

  it("find a secret with colours inside it, and keep the colours", () => {
    const terminal = new FakeTerminal().print(SECRET.replace("horse", "\x1b[31mhorse\x1b[m"));
    expect(page(terminal).output).toBe("[REDACTED]");
    expect(page(terminal, 0, "raw").output).toBe("[REDACTED]\x1b[31m\x1b[m");
  });

  it("find a secret in a title, and one that was typed with a correction", () => {
    const terminal = new FakeTerminal().print(`\x1b]0;${SECRET}\x07\r\n${SECRET.replace("horse", "hx\b \borse")}\r\n`);
    expect(page(terminal, 0, "raw").output).toContain("\x1b]0;[REDACTED]\x07");
    expect(page(terminal).output).toBe("\n[REDACTED]\n");
  });

  it("show nothing of a private key, whichever of its lines they start or end in", () => {
    const key = `-----BEGIN PRIVATE KEY-----\r\n${`${body(64)}\r\n`.repeat(5)}Zx==\r\n-----END PRIVATE KEY-----\r\n`;
    const terminal = new FakeTerminal().print(`before\r\n${key}`);
    for (let cursor = 0; cursor < terminal.screen.end; cursor++) {
      const { output } = readPage(redactor, terminal, { cursor, maxBytes: 50, format: "plain" });
      expect(output.replaceAll("[REDACTED]", "")).not.toMatch(/[ZxQwUiOp\d=]/);
    }
  });

  it("show nothing of a secret from a cursor inside it", () => {
    expect(page(new FakeTerminal().print(`${SECRET} after`), 12).output).toBe("[REDACTED] after");
  });

  it("show nothing of a secret whose start was evicted", () => {
    const terminal = new FakeTerminal().print(SECRET).print(" ".repeat(RING_BYTES - 20));
    expect(page(terminal, terminal.screen.start).output.trim()).toBe("");
  });

  it("release what only looked like the start of a secret", () => {
    const terminal = new FakeTerminal().print("so corrèct");
    expect(page(terminal)).toMatchObject({ output: "so ", more: false });
    expect(page(terminal.print("ly")).output).toBe("so corrèctly");
    expect(page(new FakeTerminal().print("so corrèct").end()).output).toBe("so corrèct");
  });

  it("hide a random value that an echo or a line break interrupts, or that is cut short", () => {
    const key = "k7Qx2Lm9Vb4Tn8Rc1Zp6Wd3Hs5Jf0Ga7Ye2Uo9Mi";
    const known = [`acme-${key}`, "model-of-the-month-2031"];
    const withKey = new Redactor(() => known);
    expect(withKey.text(`acme-${key.slice(0, 15)}ls\r\n${key.slice(15)}.`)).toBe("[REDACTED]ls\r\n[REDACTED].");
    expect(withKey.text(`acme-${key.slice(0, 30)}… acme-k7 model-of-the-month`)).toBe(
      "[REDACTED]… acme-k7 model-of-the-month",
    );
  });

  it("redact each line of a value, and all of a very long one", () => {
    const long = Array.from({ length: 4000 }, (_, n) => n).join("");
    const known = ["first line\nsecond line", long];
    const text = new Redactor(() => known).text(`second line, ${long}.`);
    expect(text.replaceAll("[REDACTED]", "")).toBe(", .");
  });
});

describe("the screen", () => {
  it("hides a secret that wraps, one that is half scrolled away, and one in the title", () => {
    const wrapping = `${"-".repeat(30)}${SECRET} ok\r\n`;
    const terminal = new FakeTerminal().print(`\x1b]2;${SECRET}\x07${wrapping}${wrapping}\r\n$`);
    expect(readScreen(redactor, terminal)).toMatchObject({
      lines: [" ok", `${"-".repeat(30)}[REDACTED]`, " ok", "", "$"],
      title: "[REDACTED]",
    });
  });

  it("hides a secret that is still being printed", () => {
    expect(readScreen(redactor, new FakeTerminal().print(`> ${SECRET.slice(0, 12)}`)).lines[0]).toBe("> [REDACTED]");
    expect(readScreen(redactor, new FakeTerminal().print("> c")).lines[0]).toBe("> [REDACTED]");
  });

  it("hides one that is being printed above other rows, and one that wraps at a space", () => {
    expect(readScreen(redactor, new FakeTerminal().print("\r\nstatus\x1b[H> corrèct-h")).lines[0]).toBe("> [REDACTED]");
    const known = ["pass phrase"];
    const terminal = new FakeTerminal().print(`${"-".repeat(35)}pass phrase`);
    expect(readScreen(new Redactor(() => known), terminal).lines.join("")).toBe(`${"-".repeat(35)}[REDACTED]`);
  });

  it("leaves alone a prompt whose space rules a secret out", () => {
    const known = ["$2b$12$abcdefgh"];
    expect(readScreen(new Redactor(() => known), new FakeTerminal().print("$ ")).lines[0]).toBe("$");
  });

  it("leaves alone a last row that the cursor has left", () => {
    expect(readScreen(redactor, new FakeTerminal().print("\r\nmode: c\x1b[H")).lines[1]).toBe("mode: c");
  });
});

it("finds each of any number of values, wherever it lies", async () => {
  const word = (minLength: number): fc.Arbitrary<string> =>
    fc.string({ unit: fc.constantFrom("x", "y"), minLength, maxLength: minLength + 6 });
  const lists = fc.integer({ min: 6, max: 40 }).chain((chars) => fc.array(word(chars), { minLength: 1 }));
  await fc.assert(
    fc.property(lists, fc.nat(40), fc.nat(), (known, indent, pick) => {
      const before = ".".repeat(indent);
      const text = new Redactor(() => known).text(before + known[pick % known.length]);
      expect(text.replace(/(\[REDACTED\])+/, "!")).toBe(`${before}!`);
    }),
    { numRuns: 500 },
  );
});

describe("text in chunks", () => {
  const token = `baton_sidecar_${"5e1f09c7a2d84b63".repeat(3)}`;
  const known = [SECRET, token];
  const chunks = (): RedactedChunks => new RedactedChunks(new Redactor(() => known).byValue);

  it("loses its known values and nothing else, wherever it is cut", async () => {
    const text = `é ${SECRET}${SECRET} ghp_${body(36)} ${token} corr`;
    await fc.assert(
      fc.property(fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1 }), (sizes) => {
        const redacted = chunks();
        let all = "";
        for (let at = 0, turn = 0; at < text.length; turn++) {
          const from = at;
          at += sizes[turn % sizes.length] as number;
          all += redacted.add(text.slice(from, at));
        }
        const [, prefix] = / (\w*)\[REDACTED\] $/.exec(all) ?? [];
        expect(all + redacted.flush()).toBe(`é [REDACTED][REDACTED] ghp_${body(36)} ${prefix}[REDACTED] corr`);
        expect("baton_sidecar_".startsWith(prefix as string)).toBe(true);
      }),
      { numRuns: 500 },
    );
  });

  it("is not held back without bound", () => {
    const text = `c${"\0".repeat(100_000)}`;
    expect(chunks().add(text)).toBe(text);
  });
});

it("takes secrets from the sidecar, the operator's list and inherited variables", () => {
  let known = ["from-sidecar"];
  const environment = { OPENAI_API_KEY: "by-its-name", DSN: "named-by-operator", EDITOR: "not-a-secret" };
  const settings = RedactSettings.parse({ values: ["listed-value"], variables: ["DSN"] });
  const all = new Redactor(secretValues(() => known, environment, settings));
  const text = "from-sidecar by-its-name named-by-operator listed-value not-a-secret added-later";
  expect(all.text(text)).toBe(`${"[REDACTED] ".repeat(4)}not-a-secret added-later`);
  known = [...known, "added-later"];
  expect(all.text(text)).toBe(`${"[REDACTED] ".repeat(4)}not-a-secret [REDACTED]`);
});
