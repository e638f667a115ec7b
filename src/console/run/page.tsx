import "./run.css";
import { type ReactElement, type ReactNode, useState } from "react";
import { randomId } from "../../client/ids.ts";
import type { Execution, Runs } from "../../client/index.ts";
import { hrefOf, type SessionTarget } from "../address.ts";
import { useAction, useLoad } from "../hooks.ts";
import { Empty, Form, Loading, Page, Problem } from "../ui.tsx";
import { Turn } from "./turn.tsx";

/** `said` has the text of each prompt and answer, by role and execution. */
type Conversation = { runs: Runs; executions: Execution[]; said: Map<string, string>; revision: number };

export function RunPage({ baton, sandboxId, sessionId, nav }: SessionTarget & { nav: ReactNode }): ReactElement {
  const { value, error, reload } = useLoad<Conversation>(
    async (signal, show) => {
      const { runs, admin } = baton.sandbox(sandboxId);
      const read = async (revision: number): Promise<void> => {
        const [newestFirst, messages] = await Promise.all([
          runs.list(sessionId, { signal }),
          runs.messages(sessionId, { signal }),
        ]);
        const said = new Map(
          messages.map(({ role, executionId, parts }) => [
            `${role} ${executionId}`,
            parts.map(({ text }) => text).join(""),
          ]),
        );
        show({ runs, executions: newestFirst.toReversed(), said, revision });
      };
      const { cursor } = await admin.events.page({ since: "now", signal });
      await read(cursor);
      for await (const { id, type } of admin.events.follow({ sessionId, since: cursor, signal })) {
        if (/^(run|interaction)\./.test(type)) await read(id);
      }
      return undefined;
    },
    [baton, sandboxId, sessionId],
  );
  // Runs take turns, so the oldest that is active is the one at work.
  const current = value?.executions.find(({ status }) => status === "active") ?? value?.executions.at(-1);
  return (
    <Page title={sessionId} bar={nav} followsEnd>
      <div className="heading">
        <h1>{sessionId}</h1>
        <a className="button" href={hrefOf({ view: "events", sandbox: sandboxId, session: sessionId })}>
          Its events
        </a>
      </div>
      <Problem error={error} retry={reload} />
      {!value && !error && <Loading />}
      {value?.executions.length === 0 && <Empty title="No runs yet" />}
      {value?.executions.map((execution) => (
        <Turn
          key={execution.executionId}
          runs={value.runs}
          execution={execution}
          prompt={value.said.get(`user ${execution.executionId}`)}
          answer={value.said.get(`assistant ${execution.executionId}`)}
          queued={execution.status === "active" && execution !== current}
          followed={execution === current}
          revision={value.revision}
        />
      ))}
      {value && <NextPrompt runs={value.runs} sessionId={sessionId} />}
    </Page>
  );
}

function NextPrompt({ runs, sessionId }: { runs: Runs; sessionId: string }): ReactElement {
  // It changes only after a success, so that sending again after a failure cannot run the prompt twice.
  const [executionId, setExecutionId] = useState(() => randomId("run"));
  const send = async ({ prompt = "" }): Promise<void> => {
    await runs.dispatch(prompt, { sessionId, executionId });
    setExecutionId(randomId("run"));
  };
  return (
    <Form action={useAction()} submit="Send" onSubmit={send}>
      <label>
        Next prompt
        <textarea key={executionId} name="prompt" rows={2} required />
      </label>
    </Form>
  );
}
