import { type ReactElement, useState } from "react";
import type { Baton, FleetSession, SandboxInfo } from "../../client/index.ts";
import { hrefOf } from "../address.ts";
import { Confirm } from "../dialog.tsx";
import { Badge, Button, type Tone } from "../ui.tsx";
import { byName, counted } from "../words.ts";
import { nameOf } from "./fleet.ts";
import { NewAgentDialog } from "./new-agent.tsx";
import { SessionRows, sessionName } from "./session-rows.tsx";

const ENDED_SHOWN_MAX = 50;

function sandboxState({ status, paused, draining }: SandboxInfo): [Tone, string] {
  if (status === "pending") return ["quiet", "Never linked"];
  if (status === "stopped") return ["bad", "Offline"];
  if (paused || draining) return ["attention", paused ? "Paused" : "Draining"];
  return ["good", "Online"];
}

type Props = {
  baton: Baton;
  sandbox: SandboxInfo;
  sessions: FleetSession[];
  nowMs: number;
  /** A filter chose these sessions, so none is folded away. */
  found: boolean;
};

export function SandboxCard({ baton, sandbox, sessions, nowMs, found }: Props): ReactElement {
  const [dialog, setDialog] = useState<"agent" | "remove">();
  const close = (): void => setDialog(undefined);
  const [tone, words] = sandboxState(sandbox);
  // By name and not by state, so that a row does not move from under the pointer.
  const running = sessions
    .filter(({ state }) => state === "running")
    .sort((a, b) => byName(sessionName(a), sessionName(b)));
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
      {running.length > 0 && <SessionRows sessions={running} nowMs={nowMs} offline={sandbox.status !== "running"} />}
      {ended.length > 0 && (
        <details open={found}>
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
