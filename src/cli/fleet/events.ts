import { type Command, Option } from "commander";
import type { EventLog, EventOptions } from "../../client/event-log.ts";
import type { FeedEvent, SessionQuery } from "../../protocol/events.ts";
import { note, plain, print, table } from "../output.ts";
import { sandboxIdOf } from "../sandbox-name.ts";
import {
  connect,
  examples,
  type GatewayFlags,
  gatewayCommand,
  type SandboxFlags,
  sandboxCommand,
  wholeNumber,
} from "../target.ts";
import { connectAdmin, connectFleet } from "./connect.ts";

const LAST_BY_DEFAULT = 50;

type EventFlags = SandboxFlags &
  Pick<EventOptions, "last" | "since" | "tokenId" | "subject" | "type"> & {
    session?: string;
    fleet?: boolean;
    follow?: boolean;
  };

function line({ id, at, type, sandboxId, sessionId, subject, tokenId, keyId, data }: FeedEvent, fleet = false): string {
  const details = {
    sandbox: fleet ? sandboxId : undefined,
    session: sessionId,
    subject,
    by: tokenId ?? keyId,
    ...data,
  };
  const pairs = Object.entries(details).flatMap(([name, value]) => {
    if (value === undefined) return [];
    // Quoted, so that a name with spaces cannot pose as further fields.
    return `${name}=${/^[\w.:/@-]+$/.test(String(value)) ? value : JSON.stringify(value)}`;
  });
  return plain(`${String(id).padStart(6)}  ${at}  ${type.padEnd(16)}  ${pairs.join(" ")}`);
}

const onGap = (): void => note("Some events have already left the log.");

async function* stored(log: EventLog, filter: EventOptions): AsyncGenerator<FeedEvent> {
  for (let since = filter.since, more = true; more; ) {
    const page = await log.page({ ...filter, since, limit: 1000 });
    if (page.gap) onGap();
    yield* page.events;
    ({ cursor: since, more } = page);
  }
}

export function registerEvents(program: Command): void {
  gatewayCommand(program, "sessions")
    .description("list the sessions of every sandbox")
    .option("-s, --sandbox <id>", "only this sandbox's")
    .addOption(new Option("--status <state>", "only these").choices(["running", "exited", "stopped", "lost"]))
    .addOption(new Option("--agent <state>", "only agents that are").choices(["working", "idle", "blocked", "unknown"]))
    .addHelpText("after", examples("baton sessions --agent blocked   # who is waiting for a person"))
    .action(
      async (
        flags: GatewayFlags & Pick<SessionQuery, "agent"> & { sandbox?: string; status?: SessionQuery["state"] },
      ) => {
        const baton = await connect(flags);
        const sandboxId = flags.sandbox && (await sandboxIdOf(baton, flags.sandbox));
        const filter = { sandboxId, state: flags.status, agent: flags.agent };
        print(flags, (await baton.fleet.sessions(filter)).sessions, (sessions) =>
          table(sessions, {
            SANDBOX: ({ sandboxId }) => sandboxId,
            SESSION: ({ sessionId }) => sessionId,
            KIND: ({ harness, kind }) => harness ?? kind,
            STATE: ({ state }) => state,
            AGENT: ({ agent }) => agent?.state,
            HOLDER: ({ terminal }) => terminal?.holder?.subject ?? terminal?.holder?.holderId,
            UPDATED: ({ updatedAt }) => updatedAt,
          }),
        );
      },
    );

  sandboxCommand(program, "events")
    .description("show who did what in a sandbox, one event a line")
    .option("-f, --follow", "keep printing, across drops of the connection")
    .option("--fleet", "the lifecycle events of every sandbox")
    .option("--last <count>", "begin this many before the end", wholeNumber, LAST_BY_DEFAULT)
    .option("--since <id>", "begin after this event; 0 is the oldest kept", wholeNumber)
    .option("--session <id>", "only this session's")
    .option("--token-id <id>", "only this token's")
    .option("--subject <name>", "only this subject's")
    .option("--type <type>", "only of this type")
    .addHelpText("after", examples("baton events --subject ana --since 0", "baton events --fleet --follow --json"))
    .action(async (flags: EventFlags) => {
      const { last, since, tokenId, subject, type, session: sessionId } = flags;
      const filter = { last, since, tokenId, subject, type, sessionId };
      const { events } = await (flags.fleet ? connectFleet(flags) : connectAdmin(flags));
      for await (const event of flags.follow ? events.follow({ ...filter, onGap }) : stored(events, filter)) {
        print(flags, event, () => line(event, flags.fleet));
      }
    });
}
