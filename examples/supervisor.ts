// Gives an agent its tasks one by one, and asks a person whenever it is blocked on a question. Node 24 runs it as it is:
//
//   BATON_GATEWAY=… BATON_API_KEY=… BATON_SANDBOX=… node supervisor.ts claude-code "Fix the tests" "Update the docs"
import { Baton, type Harness, type Session } from "baton-client";

const { BATON_GATEWAY: url = "", BATON_API_KEY: apiKey, BATON_SANDBOX: sandboxId = "" } = process.env;
const [harness, ...tasks] = process.argv.slice(2);

/** Lends the terminal until a person has taken control and handed it back. */
async function askPerson(session: Session, question = "a question"): Promise<void> {
  const { url } = await session.handOver({ subject: "on-call" });
  using watching = await session.attach({ observe: true });
  console.log(`Needs a person: ${JSON.stringify(question)}\n${url}`);
  // Every claim raises the generation, so even one that was too brief to be seen is noticed.
  const ours = session.control?.generation ?? 0;
  await watching.until(({ presence }) => presence && presence.generation > ours && !presence.holder);
  await session.takeBack("supervisor");
}

async function untilIdle(session: Session): Promise<void> {
  for (let agent = await session.waitFor(); agent.state === "blocked"; agent = await session.waitFor()) {
    await askPerson(session, agent.question);
  }
}

await using session = await new Baton({ url, apiKey }).sandbox(sandboxId).start({ harness: harness as Harness });
await untilIdle(session);
for (const task of tasks) {
  await session.prompt(task);
  await untilIdle(session);
  console.log(`Done: ${task}`);
}
