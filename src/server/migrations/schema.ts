import type { Migration } from "../../engine/db/database.js";
import { firstRelease } from "./1-first-release.js";
import { integrityAndErasure } from "./2-integrity-and-erasure.js";
import { jobQueue } from "./3-job-queue.js";
import { signIns } from "./4-sign-ins.js";
import { tenants } from "./5-tenants.js";
import { spending } from "./6-spending.js";
import { schedules } from "./7-schedules.js";
import { rotation } from "./8-rotation.js";
import { erasures } from "./9-erasures.js";
import { ratings } from "./10-ratings.js";
import { search } from "./11-search.js";
import { userUsage } from "./12-user-usage.js";

/** Schema version n is the nth entry. Each table's row type, beside its queries, says what its columns hold. */
export const migrations: readonly Migration[] = [
  firstRelease,
  integrityAndErasure,
  jobQueue,
  signIns,
  tenants,
  spending,
  schedules,
  rotation,
  erasures,
  ratings,
  search,
  userUsage,
];
