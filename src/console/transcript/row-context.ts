import type { Session } from "rota/client";
import type { Opening } from "./rows.js";

/** A dialog that a row asks for. The transcript draws it, because a row is unmounted when it leaves the view. */
export type RowDialog =
  | { is: "resend"; opening: Opening; replaces: boolean; repeats?: boolean }
  | { is: "rate"; turnId: string; isCopied: boolean };

/** What a row is told of its surroundings. */
export interface RowContext {
  session: Session;
  /** True if its turn is the session's latest. */
  isLatest: boolean;
  isReplaced: boolean;
  open(dialog: RowDialog): void;
}
