/** The tenant that an operator acts for is part of the URL, so that a shared link leads to the same place. */
const prefix = /^\/t\/([\w.-]+)/;

export const tenantIn = (path: string) => prefix.exec(path)?.[1];

export const tenantUrl = (tenant: string, path: string) => `/t/${encodeURIComponent(tenant)}${path}`;

/** Takes the tenant out of the address, for whoever signs in next. */
export function dropTenant(): void {
  history.replaceState(null, "", (location.pathname.replace(prefix, "") || "/") + location.search);
}
