import { env } from "cloudflare:workers";
import { expect, it } from "vitest";
import { accountStub } from "../../src/durable/env.ts";
import { migrate } from "../../src/durable/schema.ts";
import { inObject } from "./fleet/support.ts";

const FIRST = "CREATE TABLE notes (text TEXT); INSERT INTO notes VALUES ('kept')";
const SECOND = "ALTER TABLE notes ADD COLUMN stars INTEGER NOT NULL DEFAULT 3";

const withTables = (test: (storage: DurableObjectStorage) => void): Promise<void> =>
  inObject(accountStub(env, crypto.randomUUID()), (storage) => {
    migrate(storage, "notes", [FIRST]);
    test(storage);
  });

it("takes only the steps that are new, and keeps the rows", () =>
  withTables((storage) => {
    for (let opened = 0; opened < 2; opened++) migrate(storage, "notes", [FIRST, SECOND]);
    expect(storage.sql.exec("SELECT * FROM notes").toArray()).toEqual([{ text: "kept", stars: 3 }]);
  }));

it("takes no step if one of them fails", () =>
  withTables((storage) => {
    expect(() => migrate(storage, "notes", [FIRST, SECOND, "NOT SQL"])).toThrow();
    expect(storage.sql.exec("SELECT * FROM notes").toArray()).toEqual([{ text: "kept" }]);
    migrate(storage, "notes", [FIRST, SECOND]);
  }));

it("refuses tables that a newer release wrote", () =>
  withTables((storage) => {
    migrate(storage, "notes", [FIRST, SECOND]);
    expect(() => migrate(storage, "notes", [FIRST])).toThrow("written by a newer Baton");
  }));
