import { Search } from "lucide-react";
import { MemoryScope } from "rota/client";
import { useSearchParams } from "wouter";
import { Button } from "../ui/button.js";
import { humanize } from "../ui/format.js";

const scopes = [
  MemoryScope.USER,
  MemoryScope.AGENT,
  MemoryScope.PROJECT,
  MemoryScope.SESSION,
  MemoryScope.TENANT,
];

export const scopeName = (scope: MemoryScope) => MemoryScope[scope].toLowerCase();

export const scopePath = (scope: MemoryScope, id: string, q: string) =>
  `/memories?${new URLSearchParams({ scope: scopeName(scope), ...(id && { id }), ...(q && { q }) })}`;

export function filterOf(params: URLSearchParams) {
  const scope = scopes.find((each) => scopeName(each) === params.get("scope")) ?? MemoryScope.UNSPECIFIED;
  const hasId = scope !== MemoryScope.UNSPECIFIED && scope !== MemoryScope.TENANT;
  const scopeId = (hasId && params.get("id")) || "";
  const isOneScope = scopeId !== "" || scope === MemoryScope.TENANT;
  return { scope, scopeId, hasId, isOneScope, query: params.get("q")?.trim() ?? "" };
}

export function MemoryFilters() {
  const [params, setParams] = useSearchParams();
  const { scope, scopeId, hasId, query } = filterOf(params);
  const apply = (form: HTMLFormElement) => {
    const fields = new FormData(form);
    // A user's id means nothing as an agent's.
    if (fields.get("scope") !== params.get("scope")) fields.delete("id");
    const pairs = [...fields].map(([name, value]) => [name, String(value).trim()]);
    setParams(new URLSearchParams(pairs.filter(([, value]) => value)));
  };
  const idLabel = `${humanize(scopeName(scope))} id`;
  return (
    <form
      className="toolbar"
      onSubmit={(event) => {
        event.preventDefault();
        apply(event.currentTarget);
      }}
    >
      <select
        name="scope"
        aria-label="Scope"
        value={scope ? scopeName(scope) : ""}
        onChange={({ target }) => target.form?.requestSubmit()}
      >
        <option value="">All scopes</option>
        {scopes.map(scopeName).map((name) => (
          <option key={name} value={name}>
            {humanize(name)}
          </option>
        ))}
      </select>
      {hasId && (
        <input
          key={`${scope}/${scopeId}`}
          name="id"
          aria-label={idLabel}
          placeholder={idLabel}
          defaultValue={scopeId}
        />
      )}
      <label className="search">
        <Search />
        <input
          key={query}
          name="q"
          aria-label="Search memories"
          placeholder="Search"
          defaultValue={query}
          data-keys="/"
        />
      </label>
      <Button type="submit">Find</Button>
      {params.size > 0 && (
        <Button look="quiet" onClick={() => setParams({})}>
          Clear filters
        </Button>
      )}
    </form>
  );
}
