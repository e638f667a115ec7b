import * as z from "zod";
import manifest from "../../../package.json" with { type: "json" };
import { ErrorBody } from "../../protocol/errors.ts";
import { ruleOf } from "../rights.ts";
import { type Route, route, servedPaths } from "../route.ts";

type Schema = z.core.JSONSchema.BaseSchema;

const JSON_TYPE = "application/json";

/** Turns zod schemas into JSON Schema, and gathers the recursive parts that a document must keep in its components. */
class Schemas {
  readonly components: Record<string, unknown> = {};

  of(schema: z.ZodType, io: "input" | "output"): Schema {
    const { $schema: _dialect, $defs = {}, ...body } = z.toJSONSchema(schema, { io, unrepresentable: "any" });
    const prefix = `Part${Object.keys(this.components).length}`;
    const relink = <Value>(value: Value): Value =>
      JSON.parse(JSON.stringify(value).replaceAll('"#/$defs/', `"#/components/schemas/${prefix}`));
    for (const [name, part] of Object.entries($defs)) this.components[prefix + name] = relink(part);
    return relink(body);
  }

  content(body: z.ZodType | string, io: "input" | "output"): object {
    return typeof body === "string" ? { [body]: {} } : { [JSON_TYPE]: { schema: this.of(body, io) } };
  }
}

function operation(declared: Route, path: string, schemas: Schemas): object {
  const { summary, right, query, answer, wrapped, produces, socket, status = 200 } = declared;
  const body = declared.body ?? declared.unreadBody;
  const { properties = {}, required = [] } = query ? schemas.of(query, "input") : {};
  const data = answer && wrapped ? z.object({ success: z.literal(true), data: answer }) : answer;
  const content = { ...(data && schemas.content(data, "output")), ...(produces && { [produces]: {} }) };
  return {
    summary,
    description:
      right === "open"
        ? undefined
        : `Open to: ${right === "root" ? "the root key" : ruleOf(right).holders.join(", ")}.`,
    tags: [declared.path.split("/")[declared.path.startsWith("/") ? 2 : 1]],
    parameters: [
      ...Array.from(path.matchAll(/:(\w+)/g), ([, name]) => ({
        name,
        in: "path",
        required: true,
        schema: { type: "string" },
      })),
      ...Object.entries(properties).map(([name, schema]) => ({
        name,
        in: "query",
        required: required.includes(name),
        schema,
      })),
    ],
    requestBody: body && { content: schemas.content(body, "input") },
    responses: {
      ...(socket && { 101: { description: "A WebSocket" } }),
      ...(socket !== "only" && { [status]: { description: "Done", content } }),
      default: { $ref: "#/components/responses/Error" },
    },
  };
}

function describeApi(routes: readonly Route[]): object {
  const schemas = new Schemas();
  const paths: Record<string, Record<string, object>> = {};
  for (const declared of routes.filter(({ method }) => method !== "ALL")) {
    const { path } = servedPaths(declared)[0] as { path: string };
    const template = path.replace(/:(\w+)/g, "{$1}");
    paths[template] = { ...paths[template], [declared.method.toLowerCase()]: operation(declared, path, schemas) };
  }
  const error = { description: "A refusal or a failure", content: schemas.content(ErrorBody, "output") };
  return {
    openapi: "3.1.0",
    info: {
      title: "Baton",
      version: manifest.version,
      description:
        "Every route under /v1/sandboxes/{sandboxId}/runtime is also served under /v1/sidecar-proxy/{sandboxId}.",
    },
    security: [{ bearer: [] }],
    paths,
    components: {
      securitySchemes: { bearer: { type: "http", scheme: "bearer" } },
      responses: { Error: error },
      schemas: schemas.components,
    },
  };
}

/** Describes the other routes. The document is made on first use, so that it costs a cold start nothing. */
export function openApiRoute(routes: readonly Route[]): Route {
  let document: string | undefined;
  return route({
    method: "GET",
    path: "/v1/openapi.json",
    right: "open",
    summary: "The OpenAPI document",
    handle() {
      document ??= JSON.stringify(describeApi(routes));
      return new Response(document, { headers: { "content-type": JSON_TYPE } });
    },
  });
}
