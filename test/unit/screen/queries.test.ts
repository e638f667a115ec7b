import { describe, expect, it } from "vitest";
import { Watched } from "./viewer.ts";

const ST = "\x1b\\";

describe("a query", () => {
  it.each([
    ["cursor position", "\x1b[5;7H", "\x1b[6n", "\x1b[5;7R"],
    ["cursor position at a pending wrap", "x".repeat(80), "\x1b[6n", "\x1b[1;80R"],
    ["cursor position in origin mode", "\x1b[5;9r\x1b[?6h\x1b[2;3H", "\x1b[?6n", "\x1b[?2;3R"],
    ["status", "", "\x1b[5n", "\x1b[0n"],
    ["primary attributes", "", "\x1b[c", "\x1b[?1;2c"],
    ["identity", "", "\x1bZ", "\x1b[?1;2c"],
    ["secondary attributes", "", "\x1b[>c", "\x1b[>0;276;0c"],
    ["tertiary attributes", "", "\x1b[=c", `\x1bP!|00000000${ST}`],
    ["version", "", "\x1b[>q", `\x1bP>|Baton${ST}`],
    ["a mode that is on", "\x1b[?2004h", "\x1b[?2004$p", "\x1b[?2004;1$y"],
    ["an unknown mode", "", "\x1b[?2048$p", "\x1b[?2048;0$y"],
    ["background", "", "\x1b]11;?\x07", "\x1b]11;rgb:0000/0000/0000\x07"],
    ["a colour that was set", "\x1b]10;#123456\x07", `\x1b]10;?${ST}`, `\x1b]10;rgb:1212/3434/5656${ST}`],
    ["palette", "", "\x1b]4;196;?;232;?\x07", "\x1b]4;196;rgb:ffff/0000/0000\x07\x1b]4;232;rgb:0808/0808/0808\x07"],
    ["colour scheme", "\x1b]11;#ffffff\x07", "\x1b[?996n", "\x1b[?997;2n"],
    ["size in cells", "", "\x1b[18t", "\x1b[8;24;80t"],
    ["size in pixels", "", "\x1b[14t", "\x1b[4;384;640t"],
    ["title", "\x1b]2;rm -rf x\x07", "\x1b[21t", `\x1b]l${ST}`],
    ["pen", "\x1b[1;38;2;1;2;3m", `\x1bP$qm${ST}`, `\x1bP1$r0;1;38;2;1;2;3m${ST}`],
    ["scroll region", "\x1b[2;9r", `\x1bP$qr${ST}`, `\x1bP1$r2;9r${ST}`],
    ["cursor shape", "\x1b[5 q", `\x1bP$q q${ST}`, `\x1bP1$r5 q${ST}`],
    ["termcap", "", `\x1bP+q436f;6b75;id${ST}`, `\x1bP1+r436f=323536${ST}\x1bP0+r6b75${ST}\x1bP0+r${ST}`],
    ["kitty keyboard", "\x1b[>1u\x1b[>7u\x1b[<u", "\x1b[?u", "\x1b[?1u"],
    ["kitty keyboard on the other buffer", "\x1b[>1u\x1b[?1049h", "\x1b[?u", "\x1b[?0u"],
    ["modifyOtherKeys", "\x1b[>4;2m", "\x1b[?4m", "\x1b[>4;2m"],
    ["clipboard", "", "\x1b]52;c;?\x07", ""],
    ["kitty graphics", "", `\x1b_Gi=31,s=1,v=1,a=q,t=d,f=24;AAAA${ST}`, ""],
    ["in-band resize", "", "\x1b[?2048h", ""],
    ["answerback", "", "\x05", ""],
  ])("for %s is answered once and hidden from viewers", async (_, before, query, reply) => {
    for (const pieceBytes of [1, 4096]) {
      using watched = new Watched();
      const late = watched.write(`${before}${query}!`, [pieceBytes]).join();
      expect(watched.replies).toBe(reply);
      expect(watched.stream.toString()).toBe(`${before}!`);
      expect(late.typed).toBe("");
    }
  });

  it("is answered with no reader, from where the cursor was after a flood", async () => {
    using watched = new Watched();
    watched.write(`${"line\r\n".repeat(100_000)}ab\x1b[6n\x1b[H\x1b[6n${"more\r\n".repeat(9000)}\x1b[c`);
    await expect.poll(() => watched.replies).toBe("\x1b[24;3R\x1b[1;1R\x1b[?1;2c");
  });

  it("leaves the changes that share its sequence", () => {
    using watched = new Watched().write("\x1b]4;1;#ff0000;2;?\x07\x1b[?2048;2004h");
    expect(watched.stream.toString()).toBe("\x1b]4;1;#ff0000\x07\x1b[?2004h");
  });
});
