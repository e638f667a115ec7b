import { afterEach, beforeEach, vi } from "vitest";

/** The emulator works to a clock, so on a busy machine a reader could find it behind. This stops that clock. */
export function stopClock(): void {
  beforeEach(() => void vi.useFakeTimers({ toFake: ["performance"] }));
  afterEach(() => {
    vi.restoreAllMocks();
    vi.useRealTimers();
  });
}
