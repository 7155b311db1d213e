import { Search } from "lucide-react";
import { useEffect, useRef } from "react";
import { useSearchParams } from "wouter";
import { useAgents } from "../api/sessions.js";
import { Button } from "../ui/button.js";
import { badScore } from "./rated-turns.js";
import { states } from "./search.js";

export function SessionFilters() {
  const [params, setParams] = useSearchParams();
  const agent = params.get("agent") ?? "";
  const agents = new Set([...useAgents().map(({ id }) => id), ...(agent ? [agent] : [])]);
  const isRated = params.get("show") === "rated";
  const typed = isRated ? (params.get("score") ?? String(badScore)) : (params.get("q") ?? "");
  const field = useRef<HTMLInputElement>(null);
  // The field follows the address without being drawn anew, so that it keeps the focus.
  useEffect(() => {
    if (field.current) field.current.value = typed;
  }, [typed]);
  const apply = (form: HTMLFormElement) => {
    const fields = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
    setParams(new URLSearchParams(fields.filter(([, value]) => value)));
  };
  return (
    <form
      className="toolbar session-filters"
      onSubmit={(event) => {
        event.preventDefault();
        apply(event.currentTarget);
      }}
    >
      {isRated ? (
        <label key="score" className="search score">
          Score at most
          <input
            ref={field}
            name="score"
            defaultValue={typed}
            type="number"
            step="any"
            min={-100}
            max={100}
            data-keys="/"
          />
        </label>
      ) : (
        <label className="search">
          <Search />
          <input
            ref={field}
            name="q"
            defaultValue={typed}
            aria-label="Search sessions"
            placeholder="Search words, an id, a user or label=value"
            enterKeyHint="search"
            maxLength={1024}
            data-keys="/"
          />
        </label>
      )}
      <Button type="submit">{isRated ? "Apply" : "Search"}</Button>
      <select
        name="show"
        aria-label="Show"
        value={params.get("show") ?? ""}
        onChange={({ target }) => target.form && apply(target.form)}
      >
        <option value="">Any state</option>
        {states.map(([value, name]) => (
          <option key={value} value={value}>
            {name}
          </option>
        ))}
        {!params.has("parent") && <option value="rated">Badly rated turns</option>}
      </select>
      <select
        name="agent"
        aria-label="Agent"
        value={agent}
        onChange={({ target }) => target.form && apply(target.form)}
      >
        <option value="">All agents</option>
        {[...agents].map((id) => (
          <option key={id}>{id}</option>
        ))}
      </select>
      <input type="hidden" name="parent" value={params.get("parent") ?? ""} />
      {isFiltered(params) && (
        <Button look="quiet" onClick={() => setParams({})}>
          Clear filters
        </Button>
      )}
    </form>
  );
}

export const isFiltered = (params: URLSearchParams) =>
  ["q", "show", "agent", "parent"].some((name) => params.has(name));
