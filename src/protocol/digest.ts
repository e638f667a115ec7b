import canonicalize from "canonicalize";
import { sha256Hex } from "#sha256";
import { BatonError } from "./error-table.ts";

export const canonicalJson = (value: object): string => canonicalize(value) as string;

/** `sha256:` and the hex SHA-256 of the value's RFC 8785 form. */
export const digest = (value: object): string => `sha256:${sha256Hex(canonicalJson(value))}`;

export function requireDigest(field: string, given: string, computed: string): void {
  if (given !== computed) {
    throw new BatonError("VALIDATION_ERROR", `${field}: does not match the request. The fields sent give ${computed}.`);
  }
}
