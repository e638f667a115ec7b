import { CSI } from "./ascii.ts";
import { channels } from "./palette.ts";
import { BG, COLOR, FG, type Pen, underlineStyleOf } from "./xterm-internals.ts";

/** `base` is 30 for the foreground and 40 for the background. */
function colorParams(color: number, base: number): string {
  const index = color & 255;
  switch (color & COLOR.mode) {
    case COLOR.p16:
      return `;${index < 8 ? base + index : base + 52 + index}`;
    case COLOR.p256:
      return `;${base + 8};5;${index}`;
    case COLOR.rgb:
      return `;${base + 8};2;${channels(color).join(";")}`;
    default:
      return "";
  }
}

/** The SGR parameters that give this pen, whatever the pen was. */
export function sgrParams({ fg, bg, extended }: Pen): string {
  let params = "0";
  if (fg & FG.bold) params += ";1";
  if (bg & BG.dim) params += ";2";
  if (bg & BG.italic) params += ";3";
  if (fg & FG.blink) params += ";5";
  if (fg & FG.inverse) params += ";7";
  if (fg & FG.invisible) params += ";8";
  if (fg & FG.strikethrough) params += ";9";
  if (bg & BG.overline) params += ";53";
  if (fg & FG.underline) {
    const style = extended ? underlineStyleOf(extended) : 1;
    params += style > 1 ? `;4:${style}` : ";4";
  }
  params += colorParams(fg, 30) + colorParams(bg, 40);
  const underlineColor = extended?.underlineColor ?? 0;
  // xterm stores SGR 59, the default colour, as all ones.
  if (underlineColor === COLOR.all) return `${params};59`;
  if ((underlineColor & COLOR.mode) === COLOR.rgb) return `${params};58:2::${channels(underlineColor).join(":")}`;
  return underlineColor & COLOR.mode ? `${params};58:5:${underlineColor & 255}` : params;
}

export const UNPROTECT = `${CSI}0"q`;

export const setPen = (pen: Pen): string => `${CSI}${sgrParams(pen)}m${pen.bg & BG.protected ? `${CSI}1"q` : ""}`;
