import "@fontsource-variable/inter/wght.css";
import "./ui/theme.css";
import "./ui/controls.css";
import "./ui/surfaces.css";
import "./ui/content.css";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { useSearch } from "wouter/use-browser-location";
import { Gate } from "./access/gate.js";
import { Returning } from "./access/oidc/returning.js";
import { isReturning } from "./access/oidc/trips.js";
import { applyTheme } from "./common/preferences.js";
import { App } from "./shell/app.js";
import { TenantRouter } from "./shell/tenant-router.js";

/** Wouter decodes the query before URLSearchParams does, which would turn the name `a%20b` into `a b`. This undoes that. */
const useEscapedSearch = () => useSearch().replaceAll("%", "%25");

applyTheme();
createRoot(document.getElementById("root") ?? document.body).render(
  isReturning() ? (
    <Returning />
  ) : (
    <Router searchHook={useEscapedSearch}>
      <Gate>
        <TenantRouter>
          <App />
        </TenantRouter>
      </Gate>
    </Router>
  ),
);
