import * as fc from "fast-check";

const oneOf = (list: string): fc.Arbitrary<string> => fc.constantFrom(...list.split(" "));
const csi = (body: fc.Arbitrary<string>): fc.Arbitrary<string> => body.map((text) => `\x1b[${text}`);
const small = fc.integer({ min: 0, max: 9 });

export const sizes = fc.record({ cols: fc.integer({ min: 2, max: 14 }), rows: fc.integer({ min: 2, max: 6 }) });
export const pieceLengths = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1, maxLength: 5 });

export const text = fc.string({
  unit: fc.constantFrom("a", "q", "x", "#", " ", "é", "─", "—", "漢", "😀", "\u0301", "£"),
  minLength: 1,
  maxLength: 9,
});

export const sgr = csi(
  oneOf(
    "m 0m 00m 1m 2m 3m 4m 4:3m 4:0m 5m 7m 8m 9m 21m 22m 23m 24m 27m 31m 39m 42m 49m 53m 95m 104m 0;1;33m 1;0m " +
      "38;5;200m 48;5;3m 38;2;1;2;3m 48:2::9:8:7m 58;5;9m 58:2::4:5:6m 59m 38;2;100;100;100;48;2;200;200;200m",
  ),
);

/** What a build prints, and all that the emulator may skip. */
export const plainOutput = fc.oneof(
  { arbitrary: text, weight: 3 },
  { arbitrary: sgr, weight: 2 },
  oneOf("\r\n \r\n \n \r \t \b \x07 \x0b \x1b(B"),
  csi(oneOf("K 1K 2K G 5G 3C 2D")),
);

const movement = fc.oneof(
  csi(fc.tuple(small, oneOf("@ A B C D E F G I L M P S T X Z b d")).map((parts) => parts.join(""))),
  csi(fc.tuple(small, small, oneOf("H H r")).map(([first, second, final]) => `${first};${second}${final}`)),
  csi(oneOf("J 1J 2J 3J ?J ?1J ?K ?2K r s u g 3g ?1047h ?1047l ?1048h ?1048l")),
  csi(fc.constantFrom("2'}", "2'~", "2 @", "2 A")),
  oneOf("\x1b7 \x1b8 \x1bD \x1bE \x1bM \x1bH \x1b#8"),
);

const modes = fc.oneof(
  csi(
    fc
      .tuple(
        oneOf("4 20 ?1 ?5 ?6 ?7 ?9 ?12 ?25 ?45 ?47 ?66 ?1000 ?1002 ?1003 ?1004 ?1006 ?1016 ?1049 ?1049 ?2004 ?2026"),
        oneOf("h h l"),
      )
      .map((parts) => parts.join("")),
  ),
  csi(
    fc.constantFrom("!p", "3 q", "6 q", "0 q", '1"q', '0"q', ">1u", ">5u", "<u", "=3;2u", ">4;2m", ">4m", "22t", "23t"),
  ),
  oneOf("\x1b= \x1b> \x1bc \x1b(0 \x1b(B \x1b)0 \x1b*A \x0e \x0f \x1bn"),
  oneOf("0;one 2;två 1;icon 4;1;#102030 11;rgb:ff/ee/dd 104 111 8;;http://a 8;id=b;http://b 8;;").map(
    (body) => `\x1b]${body}\x07`,
  ),
);

export const queries = fc.oneof(
  csi(oneOf("6n 5n ?6n c >c >q ?u 18t ?2026$p 4$p")),
  oneOf("\x1b]11;?\x07 \x1b]4;1;?\x1b\\ \x1bP$qm\x1b\\ \x1bP$qr\x1b\\ \x1bP+q544e\x1b\\"),
);

const joined = (piece: fc.Arbitrary<string>, maxLength: number): fc.Arbitrary<string> =>
  fc.array(piece, { maxLength, size: "max" }).map((pieces) => pieces.join(""));

export const plainText = (maxPieces: number): fc.Arbitrary<string> => joined(plainOutput, maxPieces);

/** xterm copies half of a link or an underline with the pen, which leaves a state that no sequence can set. */
const COPIES_PEN = /\p{Cc}([78]|#8|\[[su]|\[\?104[89][hl])/gu;

export const anyOutput = (maxPieces: number): fc.Arbitrary<string> =>
  joined(
    fc.oneof(
      { arbitrary: plainOutput, weight: 6 },
      { arbitrary: movement, weight: 3 },
      { arbitrary: modes, weight: 3 },
      queries,
    ),
    maxPieces,
  )
    .map((output) => output.replaceAll(COPIES_PEN, "\x1b]8;;\x07\x1b[24m$&"))
    // With wrapping off, what xterm itself makes of a wide character at the edge depends on where a write ends.
    .map((output) => (output.includes("?7l") ? output.replaceAll(/[漢😀]/gu, "") : output));

/** Pieces of sequences and characters in any order, so that most of it is malformed. */
export const noise = fc
  .array(
    fc.constantFrom(
      ..."\x1b \x1b \x1b[ \x1b[ \x1b] \x1bP \x1b_ \x1b\\ [ 6 6n n c ; ? > $ q $qm 11;? m".split(" "),
      ..."\x07 \x18 \x00 \n \x7f \xc2 \x9b \x9c \x90 \xe2 \x94 \x80 \xff \xc2\x9b \xc2\xa3".split(" "),
    ),
    { maxLength: 30, size: "max" },
  )
  .map((pieces) => Buffer.from(pieces.join(""), "latin1"));
