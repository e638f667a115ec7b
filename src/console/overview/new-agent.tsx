import { type ReactElement, useState } from "react";
import { PERSON_LEASE_SECONDS } from "../../client/connection/lease.ts";
import { randomId } from "../../client/ids.ts";
import type { Baton, Harness, SandboxInfo } from "../../client/index.ts";
import { goTo, shortId } from "../address.ts";
import { Dialog } from "../dialog.tsx";
import { useAction, useLoad } from "../hooks.ts";
import { rememberControl } from "../terminal/claim.ts";
import { Form, Loading, Problem } from "../ui.tsx";
import { nameOf } from "./fleet.ts";

type Props = { baton: Baton; sandbox: SandboxInfo; onClose(): void };

export function NewAgentDialog({ baton, sandbox: info, onClose }: Props): ReactElement {
  const offered = useLoad((signal) => baton.fleet.backends({ sandboxId: info.id, signal }), [baton, info.id]);
  const [headless, setHeadless] = useState(false);
  // Fixed for the dialog's life, so that pressing Start again after a failure cannot start a second agent.
  const [ids] = useState(() => ({ operation: randomId("console"), session: shortId("agent") }));
  const action = useAction();
  const backends = offered.value?.backends.toSorted(
    (a, b) => Number(a.type === "cli-base") - Number(b.type === "cli-base"),
  );

  const start = async ({ harness = "", prompt = "", name = "" }): Promise<void> => {
    const sandbox = baton.sandbox(info.id);
    const launch = { harness: harness as Harness, sessionId: name.trim() || ids.session };
    if (headless) await sandbox.runs.dispatch(prompt, { ...launch, executionId: ids.operation });
    else {
      const session = await sandbox.start({
        ...launch,
        initialPrompt: prompt || undefined,
        operationId: ids.operation,
      });
      // A person's lease is short, so that a closed tab does not keep control for hours.
      const { control } = await session.claim("console", { leaseSeconds: PERSON_LEASE_SECONDS });
      rememberControl(session.ref.incarnationId, control);
    }
    goTo({ view: headless ? "run" : "terminal", sandbox: info.id, session: launch.sessionId });
  };

  return (
    <Dialog title={`Start an agent on ${nameOf(info)}`} onClose={onClose}>
      <Problem error={offered.error} retry={offered.reload} />
      {!backends && !offered.error && <Loading />}
      {backends && (
        <Form action={action} submit="Start" onSubmit={start}>
          <label>
            Agent
            {/* biome-ignore lint/a11y/noAutofocus: it is a dialog's first field, which arrives after the dialog. */}
            <select name="harness" autoFocus>
              {backends.map(({ type, name }) => (
                <option key={type} value={type}>
                  {name}
                </option>
              ))}
            </select>
          </label>
          {backends.length === 1 && (
            <p className="quiet">No coding agent is on this sandbox's PATH, so only a shell is offered.</p>
          )}
          <label>
            {headless ? "Prompt" : "First prompt (optional)"}
            <textarea name="prompt" rows={3} required={headless} />
          </label>
          <label>
            Session name
            <input name="name" placeholder={ids.session} autoCapitalize="none" />
          </label>
          <label className="choice">
            <input type="checkbox" checked={headless} onChange={({ target }) => setHeadless(target.checked)} />
            Headless: show its steps and questions, with no terminal
          </label>
        </Form>
      )}
    </Dialog>
  );
}
