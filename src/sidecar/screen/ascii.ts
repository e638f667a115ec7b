export const ENQ = 0x05;
export const BEL = 0x07;
export const LF = 0x0a;
export const CR = 0x0d;
export const SHIFT_OUT = 0x0e;
export const SHIFT_IN = 0x0f;
export const CAN = 0x18;
export const SUB = 0x1a;
export const ESC = 0x1b;
export const DEL = 0x7f;

export const CSI = "\x1b[";
export const OSC = "\x1b]";
export const DCS = "\x1bP";
export const ST = "\x1b\\";

/** In UTF-8 the C1 controls are this byte, then 0x80 to 0x9f. */
export const C1_LEAD = 0xc2;
export const isC1 = (byte: number | undefined): boolean => byte !== undefined && byte >= 0x80 && byte < 0xa0;

export const byteTable = (test: (byte: number) => boolean): Uint8Array =>
  Uint8Array.from({ length: 256 }, (_, byte) => Number(test(byte)));
