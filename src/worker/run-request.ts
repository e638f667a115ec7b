import { Buffer, isUtf8 } from "node:buffer";
import * as z from "zod";
import { callSandbox } from "../durable/env.ts";
import type { Reserved } from "../durable/sandbox/run-index.ts";
import type { RunOrder } from "../durable/session/runs/admission.ts";
import { BatonError } from "../protocol/errors.ts";
import { Identifier } from "../protocol/fields.ts";
import type { Run } from "../protocol/interactive.ts";
import { parse } from "../protocol/parse.ts";
import { type BackendRequest, EXECUTION_ID_HEADER, type RunRequest } from "../protocol/runs.ts";
import type { RouteContext } from "./route.ts";
import type { SessionContext } from "./session-call.ts";

export type Asking = Pick<RouteContext, "env" | "caller" | "address">;

export const inSession = ({ env, caller, address }: Asking, sessionId: string): SessionContext => ({
  env,
  caller,
  address,
  params: { sessionId },
});

/** Read by its keys, so that an error names the field at fault and not the union. */
export const eitherOf = <With extends z.ZodType, Without extends z.ZodType>(
  key: string,
  withKey: With,
  without: Without,
): z.ZodType<z.output<With> | z.output<Without>> =>
  z.union([withKey, without], {
    error: ({ input }) => {
      const issue = (key in Object(input) ? withKey : without).safeParse(input).error?.issues[0];
      return [issue?.path.join("."), issue?.message].filter(Boolean).join(": ");
    },
  });

const invalid = (message: string): BatonError => new BatonError("VALIDATION_ERROR", message);

/** Parts are joined by a line feed. */
function promptOf(parts: RunRequest["parts"]): string {
  const texts = parts.map(({ type, text }, index) => {
    const bad = (why: string): BatonError => new BatonError("INVALID_TEXT_PART", `parts.${index}: ${why}.`);
    if (type !== "text" || typeof text !== "string") throw bad('must be {type: "text", text}');
    const bytes = Buffer.from(text, "base64");
    // The decoder skips what it cannot read, so prose that was never encoded would pass as other bytes.
    if (bytes.toString("base64") !== text || !isUtf8(bytes)) throw bad("its text must be UTF-8 in padded base64");
    return bytes.toString();
  });
  const prompt = texts.join("\n");
  if (prompt.trim() === "") throw new BatonError("INVALID_TEXT_PART", "parts: hold no text.");
  return prompt;
}

export function requireOwnSandbox({ address }: Asking, ref: Run, field: string): void {
  if (ref.environmentId !== address.sandboxId)
    throw invalid(`${field}.environmentId: must be the sandbox in the path.`);
}

/** Reserves the execution id, if there is one, and turns `backend` into one whole profile. */
export async function reserve(
  { env, caller, address }: Asking,
  { sessionId, executionId, backend = {} }: Pick<RunRequest, "sessionId" | "executionId" | "backend">,
): Promise<Pick<RunOrder, "reservation" | "backend" | "defaultHarness">> {
  const profileSha256 = backend.profile ? undefined : backend.profileSha256;
  const wanted = { sessionId, executionId, profileSha256 };
  const reserved = await callSandbox(env, address, (sandbox) => sandbox.reserveRun(caller, wanted));
  const { reservation, defaultHarness } = reserved;
  return { reservation, backend: resolveBackend(backend, reserved), defaultHarness };
}

function resolveBackend(request: BackendRequest, reserved: Reserved): RunOrder["backend"] {
  if (Object.keys(request).length === 0) return undefined;
  const { type, model, interactions, profile = reserved.profile } = request;
  const harness = type ?? profile?.harness;
  if (!harness) throw invalid("backend.type: is needed, unless the profile names a harness.");
  if (harness !== (profile?.harness ?? harness)) throw invalid("backend.type: must be the profile's harness.");
  const { model: name, provider } = typeof model === "string" ? { model, provider: undefined } : (model ?? {});
  const chosen = { ...(name && { default: name }), ...(provider && { provider }) };
  return {
    profile: { ...profile, harness, ...(model && { model: { ...profile?.model, ...chosen } }) },
    asks: Array.isArray(interactions) ? interactions.includes("permission") : interactions?.permission !== false,
  };
}

/** Most clients send a header as Latin-1, and it is read as UTF-8. Two ids that lost their letters so would be one. */
function headerId({ headers }: Request, namedInBody: boolean): string | undefined {
  const id = parse(Identifier.optional(), headers.get(EXECUTION_ID_HEADER) ?? undefined, EXECUTION_ID_HEADER);
  if (!id?.includes("\ufffd")) return id;
  if (namedInBody) return undefined;
  throw invalid(`${EXECUTION_ID_HEADER}: is not UTF-8. Send this id as executionId in the body.`);
}

export async function runOrder(context: Asking & { request: Request; body: RunRequest }): Promise<RunOrder> {
  const { sessionId, turnId, runControlRef: ref, parts, cwd, backend } = context.body;
  const inBody = [context.body.executionId, ref?.executionId];
  const named = [headerId(context.request, inBody.some(Boolean)), ...inBody];
  const [executionId = `exec-${crypto.randomUUID()}`, other] = new Set(named.filter((id) => id !== undefined));
  if (other !== undefined) {
    throw invalid(
      `runControlRef.executionId: must be the same as ${EXECUTION_ID_HEADER} and executionId, where given.`,
    );
  }
  if (ref) requireOwnSandbox(context, ref, "runControlRef");
  if (ref && ref.sessionId !== sessionId) throw invalid("runControlRef.sessionId: must be the run's session.");
  const text = promptOf(parts);
  return { executionId, turnId, ref, text, cwd, ...(await reserve(context, { sessionId, executionId, backend })) };
}
