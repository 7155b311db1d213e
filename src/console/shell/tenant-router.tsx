import { Building2, LogOut } from "lucide-react";
import type { ReactNode } from "react";
import { Redirect, Router } from "wouter";
import { usePathname } from "wouter/use-browser-location";
import { useConnection } from "../api/connection.js";
import { tenantIn, tenantUrl } from "../api/tenant.js";
import { Button } from "../ui/button.js";
import { Empty } from "../ui/states.js";

/**
 * Keeps the tenant in the address and in every link. Operators' keys have different tenants of their own, so an
 * operator's address always names one. On an open server an address that names none means `default` to everybody.
 */
export function TenantRouter({ children }: { children: ReactNode }) {
  const { caller, signOut } = useConnection();
  const path = usePathname();
  const named = tenantIn(path);
  if (!named && caller.canOperate && caller.credentialId)
    return <Redirect to={tenantUrl(caller.tenant, path + location.search + location.hash)} replace />;
  if (!named || named === caller.tenant)
    return <Router base={named ? tenantUrl(named, "") : ""}>{children}</Router>;
  return (
    <main className="page">
      <title>Another tenant · Rota</title>
      <header className="page-header">
        <h1>Rota</h1>
      </header>
      <Empty
        icon={Building2}
        title="This link is for another tenant"
        hint={`It leads to ${named}, and you are signed in to ${caller.tenant}.`}
      >
        <a className="button" href="/">
          Go to the start
        </a>
        <Button icon={LogOut} onClick={signOut}>
          Sign in as someone else
        </Button>
      </Empty>
    </main>
  );
}
