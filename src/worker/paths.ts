import { BatonError } from "../protocol/errors.ts";
import { Identifier } from "../protocol/fields.ts";
import { parse } from "../protocol/parse.ts";

const SEGMENTS_MAX = 64;

/** Splits a path as it was sent and decodes each segment once, so that an encoded slash never divides one. */
export function splitPath(pathname: string): string[] {
  if (pathname === "/") return [];
  const segments = pathname.slice(1).split("/");
  if (segments.length > SEGMENTS_MAX)
    throw new BatonError("VALIDATION_ERROR", `path: has over ${SEGMENTS_MAX} segments.`);
  return segments.map((segment) => {
    // The runtime resolves `..` before we see it. Were `/a/b/..` then taken for `/a`, a DELETE would hit the parent.
    if (segment === "") {
      throw new BatonError(
        "VALIDATION_ERROR",
        'path: has an empty segment, a trailing slash, or an id of "." or "..".',
      );
    }
    return parse(Identifier, decode(segment), "path segment");
  });
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new BatonError("VALIDATION_ERROR", "path: is not valid percent-encoded UTF-8. Write a % as %25.");
  }
}

/** The one spelling of a path, on which routes are chosen. */
export const joinPath = (segments: readonly string[]): string => `/${segments.map(encodeURIComponent).join("/")}`;
