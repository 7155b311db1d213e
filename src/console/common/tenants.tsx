import "./tenants.css";
import { Building2, Check } from "lucide-react";
import { useState } from "react";
import { createPortal } from "react-dom";
import { useLocation } from "wouter";
import { readPages, useRead } from "../api/calls.js";
import { useConnection } from "../api/connection.js";
import { tenantUrl } from "../api/tenant.js";
import { Button } from "../ui/button.js";
import { Dialog } from "../ui/dialog.js";
import { plural } from "../ui/format.js";
import { Loaded } from "../ui/states.js";

const pageSize = 1000;
const validName = /^[a-zA-Z0-9][\w.-]{0,63}$/;

/** Names the tenant that an operator acts for, and opens the list of the others. */
export function TenantButton({ text }: { text?: string }) {
  const { caller } = useConnection();
  const [isOpen, setIsOpen] = useState(false);
  return (
    <>
      <Button icon={Building2} title="Change tenant" onClick={() => setIsOpen(true)}>
        <span className="clip">{text ?? caller.tenant}</span>
      </Button>
      {isOpen && createPortal(<Tenants onClose={() => setIsOpen(false)} />, document.body)}
    </>
  );
}

/** Any name is a tenant, so a mistyped one would look like a real one with nothing in it. */
export function UnknownTenant() {
  const { caller } = useConnection();
  const { data } = useRead(["known tenant"], (rota, call) => rota.operator.getTenant({}, call), {
    refetchInterval: ({ state }) => state.data?.known === false && 5000,
  });
  if (data?.known !== false) return null;
  return (
    <div className="unknown-tenant" data-tone="warn">
      <span role="status">
        No tenant named “{caller.tenant}” is in use: it has no sessions, keys or settings. Check the spelling.
      </span>
      <TenantButton text="Choose a tenant" />
    </div>
  );
}

function Tenants({ onClose }: { onClose(): void }) {
  const { caller } = useConnection();
  const [, section = ""] = useLocation()[0].split("/");
  const [typed, setTyped] = useState("");
  const [wanted, setWanted] = useState(pageSize);
  const query = useRead(
    ["tenants", wanted],
    (rota, call) =>
      readPages(
        (pageToken) => rota.operator.listTenants({ all: true, pageSize, pageToken }, call),
        (page) => page.tenants.map(({ name }) => name),
        (names) => names.length >= wanted,
      ),
    { placeholderData: (previous) => previous },
  );
  // A connection is for one tenant, so these links load the page again. An id in the address would not be found there.
  const urlOf = (tenant: string) => tenantUrl(tenant, `/${section}`);
  const name = typed.trim();
  return (
    <Dialog title="Tenants" onClose={onClose}>
      <label className="field">
        Find a tenant
        <input value={typed} onChange={({ target }) => setTyped(target.value)} autoCapitalize="none" />
      </label>
      <Loaded query={query}>
        {({ items, hasMore }) => {
          const matches = items.filter((each) => each.toLowerCase().includes(name.toLowerCase()));
          return (
            <nav className="tenants" aria-label="Tenants">
              {matches.map((each) => (
                <a
                  key={each}
                  href={urlOf(each)}
                  className="list-row"
                  aria-current={each === caller.tenant || undefined}
                >
                  <span className="clip spacer">{each}</span>
                  {each === caller.tenant && <Check />}
                </a>
              ))}
              {hasMore && (
                <p className="list-note">
                  These are from the first {plural(items.length, "tenant")}.{" "}
                  <Button onClick={() => setWanted(wanted + pageSize)}>More tenants</Button>
                </p>
              )}
              {name && !items.includes(name) && (
                <p className="list-note">
                  {!hasMore && `No tenant named “${name}” is in use. `}
                  {validName.test(name) && (
                    <a href={urlOf(name)} className="link">
                      Open {name} anyway
                    </a>
                  )}
                </p>
              )}
            </nav>
          );
        }}
      </Loaded>
    </Dialog>
  );
}
