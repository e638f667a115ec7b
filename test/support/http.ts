export type Call = Omit<RequestInit, "headers"> & {
  /** Sent as the body. The method then defaults to POST. */
  json?: unknown;
  /** The credential, in place of the API key; `null` for none. */
  token?: string | null;
  headers?: Record<string, string>;
};

export function call(url: string, apiKey: string, { json, token = apiKey, headers, ...init }: Call): Promise<Response> {
  return fetch(url, {
    ...(json !== undefined && { method: "POST", body: JSON.stringify(json) }),
    ...init,
    headers: {
      ...(token !== null && { authorization: `Bearer ${token}` }),
      ...(json !== undefined && { "content-type": "application/json" }),
      ...headers,
    },
  });
}

/** The JSON body of an answer that must have succeeded. */
export async function okJson<Body>(pending: Promise<Response>): Promise<Body> {
  const response = await pending;
  if (!response.ok) throw new Error(`${response.url} answered ${response.status}: ${await response.text()}`);
  return (await response.json()) as Body;
}
