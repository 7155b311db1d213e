import { Check, Copy, LoaderCircle, type LucideIcon } from "lucide-react";
import { type ComponentProps, useState } from "react";

interface Props extends ComponentProps<"button"> {
  look?: "primary" | "danger" | "quiet";
  icon?: LucideIcon;
  /** The name of a button that shows only its icon. */
  label?: string;
  busy?: boolean;
}

export function Button({ look, icon: Icon, label, busy, disabled, children, onClick, ...rest }: Props) {
  return (
    <button
      type="button"
      className="button"
      data-look={look}
      data-bare={children ? undefined : ""}
      aria-label={label}
      title={label}
      disabled={disabled || busy}
      // The second click of a double click could land on whatever has taken this button's place.
      onClick={(event) => (event.detail > 1 ? event.preventDefault() : onClick?.(event))}
      {...rest}
    >
      {busy ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children}
    </button>
  );
}

export function CopyButton({
  text,
  label,
  icon = Copy,
}: {
  text(): string;
  label: string;
  icon?: LucideIcon;
}) {
  const [copied, setCopied] = useState(false);
  // A page that is on neither HTTPS nor loopback has no clipboard.
  if (!navigator.clipboard) return null;
  const copy = async () => {
    await navigator.clipboard.writeText(text());
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  return (
    <Button look="quiet" icon={copied ? Check : icon} label={copied ? "Copied" : label} onClick={copy} />
  );
}
