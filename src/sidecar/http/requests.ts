import type * as z from "zod";
import { parse } from "../../protocol/parse.ts";

export const readQuery = <Schema extends z.ZodType>(request: Request, schema: Schema): z.output<Schema> =>
  parse(schema, Object.fromEntries(new URL(request.url).searchParams), "query");

export const wrapped = (data: unknown, status = 200): Response => Response.json({ success: true, data }, { status });
