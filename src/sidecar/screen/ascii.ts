export const BEL = 0x07;
export const LF = 0x0a;
export const CR = 0x0d;
export const CAN = 0x18;
export const SUB = 0x1a;
export const ESC = 0x1b;
export const DEL = 0x7f;

export const CSI = "\x1b[";
export const OSC = "\x1b]";
export const DCS = "\x1bP";
export const ST = "\x1b\\";
