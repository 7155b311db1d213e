/** Anything shorter, such as `1` or `debug`, is likelier a setting, and would be found in every text. */
const shortestSecret = 6;

/** Takes these secrets out of any text. */
export function redactor(secrets: string[]): (text: string) => string {
  // A secret may come back a line at a time, or in JSON or a URL. Longest first, so that none is left in part.
  const forms = [...new Set(secrets)]
    .flatMap((secret) => secret.split("\n").map((line) => line.trim()))
    .filter((line) => line.length >= shortestSecret)
    .flatMap((line) => {
      const json = JSON.stringify(line).slice(1, -1);
      return [...new Set([line, json, json.replaceAll("/", "\\/"), encodeURIComponent(line.toWellFormed())])];
    })
    .sort((a, b) => b.length - a.length);
  return (text) => forms.reduce((rest, form) => rest.replaceAll(form, "[redacted]"), text);
}
