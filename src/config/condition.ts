import { z } from "zod";

/** A CEL expression. */
export const condition = z.string().min(1);
