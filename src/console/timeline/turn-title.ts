import { type Turn, textOf } from "rota/client";

export const turnTitle = ({ input, settings }: Turn) =>
  settings?.toolCall
    ? `Direct call to ${settings.toolCall.name}`
    : textOf(input).slice(0, 200) || "Attached files";
