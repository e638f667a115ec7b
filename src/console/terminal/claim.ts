import type { Control } from "../../client/index.ts";
import { remembered } from "../address.ts";

// A reload keeps the claim that this tab had, and never takes one.

export const rememberControl = (incarnationId: string | undefined, control: Control | undefined): void =>
  remembered.set(`control.${incarnationId}`, JSON.stringify(control));

export const rememberedControl = (incarnationId: string): Control | undefined =>
  JSON.parse(remembered.get(`control.${incarnationId}`) ?? "null") ?? undefined;
