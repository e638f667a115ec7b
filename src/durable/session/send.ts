import type { Caller } from "../../protocol/caller.ts";
import { digest } from "../../protocol/digest.ts";
import { SEND_MAX_BYTES, type SendInput, type SendRequest, type Sent } from "../../protocol/driving.ts";
import { BatonError } from "../../protocol/errors.ts";
import type { Core } from "./core.ts";
import { guardWrite } from "./guard/guard.ts";
import { requireWrite } from "./interactive.ts";
import { type Performed, perform, timeToBegin } from "./operations.ts";
import { requirePlainWrite } from "./plain.ts";
import { staleRef } from "./target.ts";

export type SendCommand = Pick<SendRequest, "operationId" | "incarnationId" | "control" | "approval"> & {
  input: SendInput;
};

/** Types into a terminal at most once. Only the input is digested, so a retry may wait for the output differently. */
export function send(
  core: Core,
  caller: Caller,
  command: SendCommand,
): Promise<Performed<Sent & { incarnationId: string }>> {
  const { operationId, control, input } = command;
  const deadlineMs = Date.now() + core.settings.BATON_SEND_DEADLINE_MS;
  const wanted = command.incarnationId ?? core.state.process?.incarnationId;
  return perform(
    core,
    { key: operationId, digest: digest({ salt: core.state.salt, ...input }), caller, deadlineMs },
    () => {
      const target = control ? requireWrite(core, { refDigest: control.refDigest, control }) : requirePlainWrite(core);
      if (target.incarnationId !== wanted) throw staleRef();
      if ("text" in input && input.text.length > SEND_MAX_BYTES) {
        throw new BatonError(
          "PAYLOAD_TOO_LARGE",
          `text: a send holds at most ${SEND_MAX_BYTES} bytes. Nothing was typed.`,
        );
      }
      core.ledger.requireRoom();
      guardWrite(core, caller, { operationId, incarnationId: target.incarnationId, input, approval: command.approval });
      return { action: { kind: "send", ...target, input, deadlineMs: timeToBegin(deadlineMs) } };
    },
  );
}
