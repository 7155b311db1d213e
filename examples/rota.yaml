# The server that the examples talk to. Its model is scripted, so it needs no key.

models:
  main:
    provider: scripted
    replies: # The first that fits the last message is given.
      - when: { input: 'order (\d+) never arrived' }
        text: Let me look for order {{1}}.
        toolCalls: [{ name: find_order, arguments: { order: "{{1}}" } }]
        delay: &pace 20ms
      - when: { tool: find_order, isError: false }
        text: "{{result}} I will write up a claim."
        toolCalls: [{ name: write_file, arguments: { path: claim.md, content: "{{result}}" } }]
        delay: *pace
      - when: { input: "^note:? (.+)" }
        text: I will write that down.
        toolCalls: [{ name: write_file, arguments: { path: note.md, content: "{{1}}" } }]
        delay: *pace
      - when: { tool: write_file, isError: false }
        text: It is saved with this conversation.
        delay: *pace
      - when: { isError: true }
        text: That did not go through, so I have changed nothing.
        delay: *pace
      - text: 'You said "{{input}}". I am scripted: try "Note: call the carrier".'
        delay: *pace

agents:
  support:
    model: main
    instructions: Help with lost orders. Look an order up, and then write a claim to claim.md.
    builtins: [files]
    callerTools: [find_order] # Each example runs this one in its own process.
    tools:
      write_file: { approval: required }

server:
  corsOrigins: ["http://127.0.0.1:7420", "http://localhost:7420"] # The browser chat.
