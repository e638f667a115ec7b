import { type ReactElement, useState } from "react";
import { type Baton, type FleetSession, holderName, type SandboxInfo } from "../../client/index.ts";
import { hrefOf } from "../address.ts";
import { Badge, Button, Confirm, type Tone } from "../ui.tsx";
import { counted, timeFrom } from "../words.ts";
import { nameOf } from "./fleet.ts";
import { NewAgentDialog } from "./new-agent.tsx";

const ENDED_SHOWN_MAX = 50;

export const sessionHref = ({ sandboxId, sessionId, kind }: FleetSession): string =>
  hrefOf({ view: kind === "headless" ? "run" : undefined, sandbox: sandboxId, session: sessionId });

function sandboxState({ status, paused, draining }: SandboxInfo): [Tone, string] {
  if (status === "pending") return ["quiet", "Never linked"];
  if (status === "stopped") return ["bad", "Offline"];
  if (paused || draining) return ["attention", paused ? "Paused" : "Draining"];
  return ["good", "Online"];
}

function sessionState({ state, agent, terminal, headless, kind }: FleetSession): [Tone, string] {
  if (agent?.state === "blocked") return ["attention", "Has a question"];
  if (agent?.state === "working") return ["good", "Working"];
  if (state === "running") return agent?.state === "idle" ? ["quiet", "Idle"] : ["good", "Running"];
  if (kind === "headless")
    return headless?.status === "failed"
      ? ["bad", "Failed"]
      : ["quiet", headless?.status === "cancelled" ? "Cancelled" : "Done"];
  if (state === "lost") return ["bad", "Lost"];
  if (state === "stopped") return ["quiet", "Stopped"];
  const cause = terminal?.exitSignal ?? terminal?.exitCode;
  return cause ? ["bad", `Exited (${cause})`] : ["quiet", "Exited"];
}

function whatRuns({ kind, harness, terminal }: FleetSession): string {
  const program = harness === "cli-base" ? "shell" : (harness ?? terminal?.command);
  return kind === "headless" ? `${program ?? "agent"}, headless` : (program ?? "shell");
}

function SessionRows({ sessions, nowMs }: { sessions: FleetSession[]; nowMs: number }): ReactElement {
  return (
    <ul className="sessions">
      {sessions.map((session) => {
        const [tone, words] = sessionState(session);
        const holder = session.state === "running" && session.terminal?.holder;
        return (
          <li key={session.sessionId}>
            <a href={sessionHref(session)}>
              <b>{session.terminal?.name ?? session.sessionId}</b>
              <Badge tone={tone}>{words}</Badge>
              <span>{whatRuns(session)}</span>
              <span>{holder && `${holderName(holder)} has control`}</span>
              <time dateTime={session.updatedAt}>{timeFrom(nowMs, session.updatedAt)}</time>
            </a>
          </li>
        );
      })}
    </ul>
  );
}

type Props = { baton: Baton; sandbox: SandboxInfo; sessions: FleetSession[]; nowMs: number };

export function SandboxCard({ baton, sandbox, sessions, nowMs }: Props): ReactElement {
  const [dialog, setDialog] = useState<"agent" | "remove">();
  const close = (): void => setDialog(undefined);
  const [tone, words] = sandboxState(sandbox);
  // By name and not by state, so that a row does not move from under the pointer.
  const running = sessions
    .filter(({ state }) => state === "running")
    .sort((a, b) => a.sessionId.localeCompare(b.sessionId));
  const ended = sessions
    .filter(({ state }) => state !== "running")
    .sort((a, b) => b.updatedAt.localeCompare(a.updatedAt));
  const name = nameOf(sandbox);
  return (
    <article className="card sandbox" aria-label={name}>
      <div className="heading">
        <h2>
          <bdi title={sandbox.id}>{name}</bdi> <Badge tone={tone}>{words}</Badge>
        </h2>
        {sandbox.status === "running" ? (
          <>
            <a className="button" href={hrefOf({ sandbox: sandbox.id })}>
              Open a shell
            </a>
            <Button onClick={() => setDialog("agent")}>Start an agent</Button>
          </>
        ) : (
          <Button onClick={() => setDialog("remove")}>Remove</Button>
        )}
      </div>
      {running.length > 0 && <SessionRows sessions={running} nowMs={nowMs} />}
      {ended.length > 0 && (
        <details>
          <summary>{counted(ended.length, "ended session")}</summary>
          <SessionRows sessions={ended.slice(0, ENDED_SHOWN_MAX)} nowMs={nowMs} />
          {ended.length > ENDED_SHOWN_MAX && (
            <p className="quiet">These are the latest. The filter finds the others.</p>
          )}
        </details>
      )}
      {dialog === "agent" && <NewAgentDialog baton={baton} sandbox={sandbox} onClose={close} />}
      {dialog === "remove" && (
        <Confirm
          title={`Remove ${name}?`}
          verb="Remove the sandbox"
          work={() => baton.sandbox(sandbox.id).delete()}
          onClose={close}
        >
          Its sessions and its event log are erased, and its sidecar can no longer link. Its files are not touched.
        </Confirm>
      )}
    </article>
  );
}
