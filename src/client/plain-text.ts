/** Makes text from a sandbox or another user safe to show: no escape sequence, line break or reordering mark. */
export const plain = (text: string): string =>
  text.replace(
    /[\p{Cc}\p{Bidi_Control}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

/** The same for text whose line feeds are to stay, such as a question that a person consents to. */
export const plainLines = (text: string): string => text.split("\n").map(plain).join("\n");
