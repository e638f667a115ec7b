import { BatonError } from "../protocol/error-table.ts";

/** 96 random bits. `crypto.randomUUID` is absent from pages served over plain HTTP. */
export const randomId = (prefix: string): string =>
  `${prefix}-${Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("")}`;

/** An id as one segment of a path. A URL would resolve the dots away, and the call would reach another route. */
export function segment(id: string): string {
  if (typeof id === "string" && !/^\.{0,2}$/.test(id)) return encodeURIComponent(id);
  throw new BatonError("VALIDATION_ERROR", `${JSON.stringify(id)} cannot be an id.`);
}
