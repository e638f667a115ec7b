import type { ReactElement } from "react";
import type { Baton, FleetSession } from "../../client/index.ts";
import { plainLines } from "../../client/plain-text.ts";
import { terminalHref } from "../address.ts";
import { useAction } from "../hooks.ts";
import { Button, Problem } from "../ui.tsx";
import type { PendingApproval } from "./fleet.ts";
import { sessionHref } from "./session-rows.tsx";

const WANTS_TO: Record<PendingApproval["mode"], string> = {
  type: "type",
  submit: "type and submit",
  key: "press a key after",
  prompt: "send the prompt",
  command: "run",
};

type ApprovalProps = { baton: Baton; approval: PendingApproval; sandboxName?: string };

export function ApprovalCard({ baton, approval, sandboxName }: ApprovalProps): ReactElement {
  const { id, sandboxId, sessionId, subject, tokenId, mode, key, input, reason } = approval;
  const action = useAction();
  const decide = (decision: "approve" | "deny") => (): void =>
    action.run(() => baton.sandbox(sandboxId).approvals[decision](id, { sessionId }));
  return (
    <article className="card attention stack">
      <h2>
        {/* A command runs with no terminal. */}
        <a className="session-link" href={mode === "command" ? undefined : terminalHref(sandboxId, sessionId)}>
          <bdi>{sessionId}</bdi>
        </a>{" "}
        <small>on {sandboxName}</small>
      </h2>
      <p>
        <bdi>{subject ?? tokenId}</bdi> wants to {key ? `press ${key}${input && " after"}` : WANTS_TO[mode]}:
      </p>
      {input && <pre>{plainLines(input)}</pre>}
      <div className="heading">
        <p className="quiet">It {reason}.</p>
        <div className="buttons">
          <Button onClick={decide("deny")}>Deny</Button>
          <Button kind="primary" onClick={decide("approve")}>
            Approve once
          </Button>
        </div>
      </div>
      <Problem error={action.error} />
    </article>
  );
}

export function QuestionCard({ session, sandboxName }: { session: FleetSession; sandboxName?: string }): ReactElement {
  return (
    <article className="card attention stack">
      <div className="heading">
        <h2>
          <bdi>{session.sessionId}</bdi> <small>on {sandboxName}</small>
        </h2>
        <a className="button primary" href={sessionHref(session)}>
          Answer
        </a>
      </div>
      {session.agent?.question && <pre>{plainLines(session.agent.question)}</pre>}
    </article>
  );
}
