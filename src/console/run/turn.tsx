import { type ReactElement, useState } from "react";
import type { Execution, HeadlessRun, InteractionRequest, Runs } from "../../client/index.ts";
import { plainLines } from "../../client/plain-text.ts";
import { batched, useAction, useLoad } from "../hooks.ts";
import { Badge, Button, Problem, type Tone } from "../ui.tsx";
import { type Step, Steps } from "./steps.ts";

const STATUS: Record<Execution["status"] | "queued", [Tone, string]> = {
  queued: ["quiet", "Queued"],
  active: ["good", "Running"],
  completed: ["quiet", "Done"],
  failed: ["bad", "Failed"],
  cancelled: ["quiet", "Cancelled"],
};
const TOOL_TONES = { pending: "quiet", running: "good", completed: "quiet", error: "bad" } as const;

type TurnProps = {
  runs: Runs;
  execution: Execution;
  /** Only the newest runs of a long session have theirs listed. */
  prompt?: string;
  answer?: string;
  queued: boolean;
  /** Follow its steps without being asked. Each holds a connection while its run lasts, so few do. */
  followed: boolean;
  /** Changes whenever its questions may have. */
  revision: number;
};

/** One prompt, and what the agent did about it. */
export function Turn({ runs, execution, prompt, answer, queued, followed, revision }: TurnProps): ReactElement {
  const { executionId, status } = execution;
  const [opened, setOpened] = useState(false);
  if (followed && !opened) setOpened(true);
  const cancelling = useAction();
  const [tone, words] = STATUS[queued ? "queued" : status];
  return (
    <article className="card stack turn">
      <div className="heading">
        <p className="prompt">{prompt ?? executionId}</p>
        <Badge tone={tone}>{words}</Badge>
        {status === "active" && (
          <Button onClick={() => cancelling.run(async () => (await runs.get(executionId)).cancel())}>Cancel</Button>
        )}
        {status !== "active" && !opened && <Button onClick={() => setOpened(true)}>Show steps</Button>}
      </div>
      <Problem error={cancelling.error} />
      {opened ? <RunSteps runs={runs} executionId={executionId} /> : answer && <p className="text">{answer}</p>}
      {status === "active" && !queued && <Questions runs={runs} executionId={executionId} revision={revision} />}
    </article>
  );
}

type Target = { runs: Runs; executionId: string };

function RunSteps({ runs, executionId }: Target): ReactElement {
  const { value, error, reload } = useLoad<{ all: Step[]; cut: boolean }>(
    async (signal, show) => {
      const steps = new Steps();
      const drawSoon = batched(() => show({ all: steps.all, cut: steps.cut }));
      for await (const event of (await runs.get(executionId, { signal })).events({ signal })) {
        steps.add(event);
        drawSoon();
      }
      return undefined;
    },
    [runs, executionId],
  );
  return (
    <>
      {value?.cut && <p className="quiet">This is a long run, and only its end is shown.</p>}
      {value?.all.map((step) => (
        <StepView key={step.id} step={step} />
      ))}
      <Problem error={error} retry={reload} />
    </>
  );
}

function StepView({ step }: { step: Step }): ReactElement {
  if (step.type !== "tool") return <p className={step.type === "error" ? "problem" : step.type}>{step.text}</p>;
  const { title = step.tool, status, input, output, error } = step.state;
  return (
    <details className="tool">
      <summary>
        <bdi>{title}</bdi> <Badge tone={TOOL_TONES[status]}>{status}</Badge>
      </summary>
      <pre>{JSON.stringify(input, null, 2)}</pre>
      {(output ?? error) && <pre>{output ?? error}</pre>}
    </details>
  );
}

function Questions({ runs, executionId, revision }: Target & { revision: number }): ReactElement {
  const { value, error, reload } = useLoad(
    async (signal) => {
      const run = await runs.get(executionId, { signal });
      return { run, questions: await run.questions({ signal }) };
    },
    [runs, executionId, revision],
  );
  return (
    <>
      {value?.questions.map((request) => (
        <Question key={request.id} run={value.run} request={request} />
      ))}
      <Problem error={error} retry={reload} />
    </>
  );
}

function Question({ run, request }: { run: HeadlessRun; request: InteractionRequest }): ReactElement {
  const answering = useAction();
  const { title, subject, answerSpec } = request;
  const what =
    subject.type === "command" ? subject.command : `${subject.toolName} ${JSON.stringify(subject.input, null, 2)}`;
  return (
    <section className="card attention stack" aria-label="Question">
      <h2>{plainLines(title)}</h2>
      <pre>{plainLines(what)}</pre>
      <div className="buttons">
        {answerSpec.fields[0].options.map(({ value }) => (
          <Button
            key={value}
            kind={value === "allow_once" ? "primary" : undefined}
            onClick={() => answering.run(() => run.answer(request, value))}
          >
            {GRANT_WORDS[value]}
          </Button>
        ))}
      </div>
      <Problem error={answering.error} />
    </section>
  );
}

/** Ours and not the agent's, whose label could call an allowance a refusal. */
const GRANT_WORDS = {
  allow_once: "Allow once",
  allow_session: "Allow for this session",
  allow_always: "Always allow",
  deny: "Deny",
};
