import { describe } from "vitest";
import { useAimock } from "./aimock.js";
import { providerSuite } from "./provider-suite.js";
import { providers } from "./wire-formats.js";

const settings = useAimock();

describe.each(providers)("%s", (provider) => providerSuite(() => settings(provider)));
