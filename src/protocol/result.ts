import { BatonError, type Failure } from "./errors.ts";

/** How an answer crosses an RPC or a link, where a thrown error would lose its code. */
export type Result<Value> = { ok: true; value: Value } | { ok: false; error: Failure };

export async function toResult<Value>(work: () => Value | Promise<Value>): Promise<Result<Value>> {
  try {
    return { ok: true, value: await work() };
  } catch (error) {
    if (error instanceof BatonError) return { ok: false, error: error.failure };
    throw error;
  }
}

export function unwrap<Value>(result: Result<Value>): Value {
  if (result.ok) return result.value;
  throw BatonError.from(result.error);
}
