import { Baton } from "../../src/client/index.ts";
import { MIB } from "../../src/protocol/limits.ts";
import { atMost, type Row, ratioAtMost } from "../report.ts";
import { elapsedMs, median, race, repeat } from "../sampling.ts";
import { BatonViewer } from "../terminals/baton-viewer.ts";
import { Servers } from "../terminals/servers.ts";
import { writeBuildLog } from "../terminals/workloads.ts";

export async function* measure(): AsyncGenerator<Row> {
  await using servers = await Servers.start();
  const { gateway, sidecar } = servers.stack;
  const sandbox = new Baton({ url: gateway.url, apiKey: gateway.apiKey }).sandbox(sidecar.sandboxId);

  const terminal = await sandbox.createTerminal();
  const lateMs = await repeat(40, async () => {
    const { output } = await terminal.send({ text: "sleep .02; echo at $EPOCHREALTIME", until: "^at [\\d.]+\n" });
    return performance.timeOrigin + performance.now() - 1000 * Number(/^at ([\d.]+)/m.exec(output)?.[1]);
  });
  yield { measure: "send, from the match to the answer", unit: "ms", baton: median(lateMs), target: atMost(10, "ms") };

  // The ring holds less than this, so each piece is read before the next is printed.
  const piece = await writeBuildLog(servers, 2);
  const pieceMs = await repeat(Math.ceil((64 * MIB) / piece.terminalBytes), async () => {
    const sent = await terminal.send({ text: `${piece.command}; echo $((6 * 7))`, until: "^42$" });
    return elapsedMs(async () => {
      for (let page = { cursor: sent.cursor, more: true }; page.more; ) {
        page = await terminal.output({ cursor: page.cursor, maxBytes: 64_000 });
      }
    });
  });
  yield {
    measure: "Reading 2 MB in pages, at the end of 64 MiB",
    unit: "ms",
    baton: median(pieceMs.slice(-8)),
    others: { "at its start": median(pieceMs.slice(0, 8)) },
    against: "at its start",
    target: ratioAtMost(1.25),
  };

  const log = await writeBuildLog(servers, 20);
  const { recorded, unrecorded } = await race({ recorded: true, unrecorded: false }, { rounds: 21 }, async (record) => {
    const { id } = await sandbox.createTerminal({ record });
    using viewer = new BatonViewer(await servers.batonTerminal({}, id));
    await viewer.shown("$ ");
    await viewer.typeUntil("echo $((6 * 7))\r", "42");
    const ms = await elapsedMs(() => viewer.typeUntil(`${log.command}; echo END''ED\r`, "ENDED"));
    if (record && (await (await sandbox.terminal(id).recording()).text()).includes('"m","gap')) {
      throw new Error("The recording has a gap.");
    }
    await sandbox.terminal(id).delete();
    return ms;
  });
  yield {
    measure: "20 MB of build log, recorded with redaction",
    unit: "ms",
    baton: recorded,
    others: { unrecorded },
    against: "unrecorded",
    target: ratioAtMost(1.3),
  };
}
