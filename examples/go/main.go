// Runs one turn on Rota over gRPC: streams it, serves a tool, asks for an approval, and reads an error.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	rotav1 "example.com/rota-example/rota/v1"
)

var findOrderTool = &rotav1.CallerTool{
	Name:            "find_order",
	Description:     "Says where an order is.",
	InputSchemaJson: `{"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}`,
	RetrySafe:       true,
}

func findOrder(order string) string {
	return fmt.Sprintf("Order %s was last seen in Oslo.", order)
}

func main() {
	log.SetFlags(0)
	address := os.Getenv("ROTA_GRPC_ADDRESS")
	if address == "" {
		address = "127.0.0.1:7411"
	}
	ctx := context.Background()
	if key := os.Getenv("ROTA_API_KEY"); key != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+key)
	}
	// Dial also builds with the old grpc-go that Debian packages. With a current one, prefer grpc.NewClient.
	conn, err := grpc.Dial(address, grpc.WithInsecure())
	if err == nil {
		defer conn.Close()
		err = run(ctx, newClient(conn))
	}
	if err != nil {
		log.Fatalf("Rota at %s: %v", address, err)
	}
}

func run(ctx context.Context, c *client) error {
	request := &rotav1.RunTurnRequest{
		RequestId:  newRequestID(),
		NewSession: &rotav1.NewSession{Title: "From Go", Tools: []*rotav1.CallerTool{findOrderTool}},
		Input:      text("Order 1042 never arrived."),
	}
	err := c.follow(ctx, request, func(event *rotav1.Event) error { return handle(ctx, c, event) })
	if err != nil {
		return err
	}

	_, err = c.turns.SubmitTurn(ctx, &rotav1.SubmitTurnRequest{AgentId: "nobody", Input: text("Hello?")})
	detail := detailOf(err)
	if detail.GetReason() != rotav1.ErrorReason_ERROR_REASON_AGENT_NOT_FOUND {
		return err
	}
	fmt.Printf("[refused, as expected: %s, agent_id=%s]\n", detail.Reason, detail.Metadata["agent_id"])
	return nil
}

func handle(ctx context.Context, c *client, event *rotav1.Event) error {
	switch payload := event.Payload.(type) {
	case *rotav1.Event_TextDelta:
		fmt.Print(payload.TextDelta.Text)
	case *rotav1.Event_MessageWithdrawn:
		fmt.Println("\n[that reply was cut short, and starts again]")
	case *rotav1.Event_ToolStarted:
		if call := payload.ToolStarted.ToolCall; call.Name == findOrderTool.Name {
			return serve(ctx, c, event.TurnId, call)
		}
	case *rotav1.Event_ApprovalRequested:
		if approval := payload.ApprovalRequested.Approval; approval.Kind == rotav1.ApprovalKind_APPROVAL_KIND_TOOL_CALL {
			return decide(ctx, c, approval)
		}
	case *rotav1.Event_TurnCompleted:
		fmt.Printf("\n[completed in session %s]\n", event.SessionId)
	case *rotav1.Event_TurnFailed:
		return fmt.Errorf("the turn failed: %s", payload.TurnFailed.Failure.Message)
	case *rotav1.Event_TurnCancelled:
		return errors.New("the turn was cancelled")
	}
	return nil
}

func serve(ctx context.Context, c *client, turnID string, call *rotav1.ToolCall) error {
	fmt.Printf("\n[running %s %s]\n", call.Name, call.ArgumentsJson)
	var arguments struct{ Order string }
	if err := json.Unmarshal([]byte(call.ArgumentsJson), &arguments); err != nil {
		return err
	}
	_, err := persist(ctx, c.turns.SubmitToolResult, &rotav1.SubmitToolResultRequest{
		RequestId:  "result-" + call.Id,
		TurnId:     turnID,
		ToolCallId: call.Id,
		Content:    text(findOrder(arguments.Order)),
	})
	return err
}

func decide(ctx context.Context, c *client, approval *rotav1.Approval) error {
	fmt.Printf("\nAllow %s %s? [y/N] ", approval.ToolCall.Name, approval.ToolCall.ArgumentsJson)
	request := &rotav1.ResolveApprovalRequest{
		RequestId:  "decision-" + approval.Id,
		ApprovalId: approval.Id,
		Actor:      "go-example",
		Decision:   &rotav1.ResolveApprovalRequest_Reject{Reject: &rotav1.Reject{Feedback: "Not now."}},
	}
	var answer string
	if _, err := fmt.Scanln(&answer); err == nil && strings.EqualFold(answer, "y") {
		request.Decision = &rotav1.ResolveApprovalRequest_Approve{Approve: &rotav1.Approve{}}
	}
	_, err := persist(ctx, c.approvals.ResolveApproval, request)
	if detailOf(err).GetReason() == rotav1.ErrorReason_ERROR_REASON_APPROVAL_CLOSED {
		fmt.Println("[too late: it is no longer pending]")
		return nil
	}
	return err
}

func text(s string) []*rotav1.Part {
	return []*rotav1.Part{{Kind: &rotav1.Part_Text{Text: s}}}
}
