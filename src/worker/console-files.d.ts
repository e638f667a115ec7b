// The types of `#console`, which the build writes to dist/console.js.
export type ConsoleFile = { type: string; body: string };

declare const filesByPath: Record<string, ConsoleFile>;
export default filesByPath;
