// A thread of observers, the first of which stops reading. It reports once they are all watching.
import { parentPort, workerData } from "node:worker_threads";
import { type BatonTerminal, BatonViewer } from "./baton-viewer.ts";
import { PROMPT } from "./viewer.ts";

export type Audience = { terminal: BatonTerminal; count: number };

const { terminal, count }: Audience = workerData;
const observers = Array.from({ length: count }, () => new BatonViewer(terminal));
await Promise.all(observers.map((observer) => observer.shown(PROMPT)));
observers[0]?.socket.pause();
parentPort?.postMessage("watching");
