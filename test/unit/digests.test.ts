import { describe, expect, it } from "vitest";
import { canonicalJson, digest } from "../../src/protocol/digest.ts";
import {
  ClaimRequest,
  Control,
  PromptRequest,
  Ref,
  StartRequest,
  StopRequest,
} from "../../src/protocol/interactive.ts";
import { operationDigest, startRun } from "../../src/protocol/request-digests.ts";
import { sha256Hex as browserSha256 } from "../../src/protocol/sha256-browser.ts";
import vectors from "../fixtures/vectors.json";

describe("the vectors", () => {
  it.each(vectors.digests)("digests $canonical", ({ value, canonical, digest: expected }) => {
    expect(canonicalJson(value)).toBe(canonical);
    expect(digest(value)).toBe(expected);
    expect(`sha256:${browserSha256(canonical)}`).toBe(expected);
  });

  it.each(vectors.starts)("derives the run of a $profile.harness start", (vector) => {
    const start = StartRequest.parse(vector);
    expect(start).toEqual(vector);
    expect(digest(start.profile)).toBe(vector.requestedProfileDigest);
    expect(startRun(start.run, start)).toEqual(vector.run);
  });

  it("digests the ref and its receipt", () => {
    const ref = Ref.parse(vectors.ref);
    expect(digest(ref)).toBe(Control.parse(vectors.control).refDigest);
    const { digest: stated, ...receipt } = ref.preparationReceipt;
    expect(digest(receipt)).toBe(stated);
  });

  it.each([
    ["claim", ClaimRequest],
    ["prompt", PromptRequest],
    ["stop", StopRequest],
  ] as const)("digests a %s", (kind, schema) => {
    const { requestDigest, ...fields } = schema.parse(vectors[kind]);
    expect(operationDigest(kind, fields)).toBe(requestDigest);
  });
});
