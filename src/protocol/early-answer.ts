// Free of zod, because the SDK ships it to browsers.

/** With `true`, a slow answer begins early as a 200, and only its `success` tells a result from an error. */
export const EARLY_ANSWER_HEADER = "x-baton-early-answer";
