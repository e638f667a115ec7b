type Child = Node | string | false | undefined;

/** An element. Strings become text nodes, so nothing that a sandbox says can become markup. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<Omit<HTMLElementTagNameMap[Tag], "innerHTML" | "outerHTML">> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

/** A page: the bar, with the way back to the start, and what lies under it. */
export function showPage(title: string, bar: Child[], ...content: Child[]): void {
  document.title = title ? `${title} · Baton` : "Baton";
  document.body.replaceChildren(
    h("header", {}, h("a", { className: "brand", href: "#" }, "Baton"), ...bar),
    h("main", {}, ...content),
  );
}
