/** The server that each release's data was written by, and is opened with. Only ever add to it. */
export function shopConfig(onRefund) {
  const refund = {
    description: "Refunds an order",
    inputSchema: { type: "object", properties: { order: { type: "string" } }, required: ["order"] },
    run: ({ order }) => {
      onRefund(order);
      return `refunded ${order}`;
    },
  };
  const replies = [
    { when: { input: "^refund (\\d+)" }, toolCalls: [{ name: "refund", arguments: { order: "{{1}}" } }] },
    {
      when: { input: "delegate (.+)" },
      toolCalls: [{ name: "delegate", arguments: { agent: "clerk", input: "{{1}}" } }],
    },
    { when: { input: "^wait$" }, toolCalls: [{ name: "wait_for_signal", arguments: { name: "paid" } }] },
    { when: { input: "." }, reasoning: "A plain remark.", text: "Noted: {{input}}" },
    { text: "Done: {{result}}" },
  ];
  const agent = { model: "main", functions: { refund } };
  return {
    models: { main: { provider: "scripted", replies } },
    agents: { shop: { ...agent, delegates: ["clerk"], memory: { form: false } }, clerk: agent },
  };
}

/** One unary call in Connect's JSON, so that nothing of today's client stands between a release and its data. */
export async function post(url, key, method, request) {
  const response = await fetch(`${url}/rota.v1.${method}`, {
    method: "POST",
    headers: { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) },
    body: JSON.stringify(request),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(`${method}: ${answer.message}`);
  return answer;
}
