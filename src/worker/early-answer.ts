import { EARLY_ANSWER_HEADER } from "../protocol/early-answer.ts";
import { type BatonError, errorResponse } from "../protocol/errors.ts";
import { within } from "../protocol/waiting.ts";
import { headersForCaller } from "../proxy/headers.ts";

const BEAT_MS = 500;
const SPACE = new Uint8Array([0x20]);

/**
 * workerd takes a closed connection for a half-closed one until a write to it fails. So, for a caller who can do without
 * the status, a slow JSON answer is preceded by spaces. They also keep proxies from timing the request out.
 */
export async function answerEarly(request: Request, answer: Promise<Response>): Promise<Response> {
  if (request.headers.get(EARLY_ANSWER_HEADER) !== "true") return answer;
  const prompt = await within(BEAT_MS, answer);
  if (prompt) return prompt;
  const late = answer.catch((error: BatonError) => errorResponse(error.failure));
  const { readable, writable } = new IdentityTransformStream();
  const write = async (): Promise<void> => {
    const writer = writable.getWriter();
    let response: Response | undefined;
    for (; !response; response = await within(BEAT_MS, late)) await writer.write(SPACE);
    writer.releaseLock();
    await (response.body?.pipeTo(writable) ?? writable.close());
  };
  // The caller left, which its request's signal tells the sidecar, or the body failed, which the stream tells the caller.
  write().catch(() => {});
  return new Response(readable, { headers: headersForCaller([["content-type", "application/json"]]) });
}
