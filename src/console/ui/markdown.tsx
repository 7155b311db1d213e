import "./markdown.css";
import { memo } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import gfm from "remark-gfm";
import { Boundary } from "./states.js";

/** Parsing more than this would hold up the page. */
const longestCharacters = 100_000;
const plugins = [gfm];

const components: Components = {
  a: ({ href, children }) =>
    href ? (
      <a href={href} title={href} target="_blank" rel="noreferrer">
        {children}
      </a>
    ) : (
      <span>{children}</span>
    ),
  // Fetching an image would tell its host whatever a model had put in the address.
  img: ({ src, alt }) => (
    <span className="muted" title={src}>
      [image{alt && `: ${alt}`}]
    </span>
  ),
  table: ({ children }) => (
    <div className="scrolls">
      <table>{children}</table>
    </div>
  ),
};

/** HTML in the text is shown as text. */
export const Markdown = memo(({ text }: { text: string }) => {
  const asWritten = <p className="as-written">{text}</p>;
  if (text.length > longestCharacters) return asWritten;
  return (
    <Boundary fallback={asWritten}>
      <div className="prose">
        <ReactMarkdown remarkPlugins={plugins} components={components}>
          {text}
        </ReactMarkdown>
      </div>
    </Boundary>
  );
});
