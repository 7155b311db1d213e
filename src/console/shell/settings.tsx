import { LogOut } from "lucide-react";
import { useState } from "react";
import { ActorFields } from "../access/actor-fields.js";
import { useConnection } from "../api/connection.js";
import { dropTenant } from "../api/tenant.js";
import { applyTheme, chosenTheme, themes } from "../common/preferences.js";
import { TenantButton } from "../common/tenants.js";
import { Button } from "../ui/button.js";
import { Dialog } from "../ui/dialog.js";
import { humanize } from "../ui/format.js";
import { Segments } from "../ui/segments.js";
import { Notice } from "../ui/states.js";

export function Settings({ onClose }: { onClose(): void }) {
  const { caller, signOut } = useConnection();
  const [theme, setTheme] = useState(chosenTheme);
  const choose = (next: string) => {
    applyTheme(next);
    setTheme(next);
  };
  const leave = () => {
    dropTenant();
    signOut();
  };
  return (
    <Dialog title="Settings" onClose={onClose}>
      <div className="field">
        Theme
        <Segments
          label="Theme"
          value={theme}
          onChange={choose}
          options={themes.map((each) => [each, humanize(each)])}
        />
      </div>
      <ActorFields />
      {caller.canOperate && (
        <div className="field">
          Tenant
          <span className="actions">
            <TenantButton />
          </span>
        </div>
      )}
      {caller.credentialId ? (
        <Button icon={LogOut} onClick={leave}>
          Sign out
        </Button>
      ) : (
        <Notice>
          This server has no keys, so whoever reaches it is an operator. <code>rota keys create</code> closes
          it.
        </Notice>
      )}
    </Dialog>
  );
}
