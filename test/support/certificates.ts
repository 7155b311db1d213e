import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { program } from "./postgres.js";
import { scratchFolder } from "./storage.js";

/** A throwaway certificate authority, which issues certificates for loopback. */
export function newAuthority() {
  const folder = scratchFolder();
  const make = (name, ...args) => {
    const [cert, key] = [join(folder, `${name}.pem`), join(folder, `${name}.key`)];
    const request = "req -x509 -days 1 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(" ");
    const output = ["-subj", `/CN=${name}`, "-out", cert, "-keyout", key];
    execFileSync(program("openssl", "openssl"), [...request, ...output, ...args], { stdio: "pipe" });
    return { cert, key };
  };
  const own = make("authority");
  const extensions = ["subjectAltName=DNS:localhost,IP:127.0.0.1", "basicConstraints=CA:FALSE"];
  return {
    file: own.cert,
    ca: readFileSync(own.cert),
    /** The paths of a new certificate and its key. */
    issue: (name = "rota") =>
      make(name, "-CA", own.cert, "-CAkey", own.key, ...extensions.flatMap((each) => ["-addext", each])),
  };
}
