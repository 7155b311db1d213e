import { z } from "zod";

export const healthConfig = z.strictObject({});
