import { PALETTE_SIZE } from "./xterm-internals.ts";

/** xterm.js's own first sixteen. */
const ANSI = [
  0x2e3436, 0xcc0000, 0x4e9a06, 0xc4a000, 0x3465a4, 0x75507b, 0x06989a, 0xd3d7cf, 0x555753, 0xef2929, 0x8ae234,
  0xfce94f, 0x729fcf, 0xad7fa8, 0x34e2e2, 0xeeeeec,
];
/** Foreground, background and cursor. */
const SPECIAL = [0xffffff, 0x000000, 0xffffff];
export const BACKGROUND_INDEX = PALETTE_SIZE + 1;
const FIRST_SPECIAL_OSC = 10;

export function defaultColor(index: number): number {
  if (index < 16) return ANSI[index] as number;
  if (index >= PALETTE_SIZE) return SPECIAL[index - PALETTE_SIZE] as number;
  if (index >= 232) return (8 + 10 * (index - 232)) * 0x010101;
  const level = (place: number): number => {
    const step = Math.floor((index - 16) / place) % 6;
    return step === 0 ? 0 : 55 + 40 * step;
  };
  return (level(36) << 16) | (level(6) << 8) | level(1);
}

/** How an OSC names the colour: `4;1`, or `11`. */
export const slotOf = (index: number): string =>
  index < PALETTE_SIZE ? `4;${index}` : `${FIRST_SPECIAL_OSC + index - PALETTE_SIZE}`;

export const INDEX_OF_SLOT: ReadonlyMap<string, number> = new Map(
  Array.from({ length: PALETTE_SIZE + SPECIAL.length }, (_, index) => [slotOf(index), index]),
);

export const channels = (rgb: number): [number, number, number] => [(rgb >> 16) & 255, (rgb >> 8) & 255, rgb & 255];

export const colorSpec = (rgb: number): string =>
  `rgb:${channels(rgb)
    .map((channel) => (channel * 0x101).toString(16).padStart(4, "0"))
    .join("/")}`;
