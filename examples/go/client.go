package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	rotav1 "example.com/rota-example/rota/v1"
)

type client struct {
	turns     rotav1.TurnServiceClient
	events    rotav1.EventServiceClient
	approvals rotav1.ApprovalServiceClient
}

func newClient(conn *grpc.ClientConn) *client {
	return &client{
		turns:     rotav1.NewTurnServiceClient(conn),
		events:    rotav1.NewEventServiceClient(conn),
		approvals: rotav1.NewApprovalServiceClient(conn),
	}
}

// follow starts a turn and handles each of its events once, even across a restart of the server.
func (c *client) follow(ctx context.Context, request *rotav1.RunTurnRequest, handle func(*rotav1.Event) error) error {
	ctx, closeStreams := context.WithCancel(ctx)
	defer closeStreams()
	var turnID string
	var cursor int64
	advance := func(event *rotav1.Event) error {
		turnID, cursor = event.TurnId, event.Sequence
		return handle(event)
	}

	first, err := c.turns.RunTurn(ctx, request)
	if err == nil {
		err = drain(first.Recv, advance)
	}
	if err != nil && (status.Code(err) != codes.Unavailable || turnID == "") {
		return err
	}

	// RunTurn stops when the turn first waits. StreamEvents goes on until it ends.
	for {
		fmt.Printf("[resuming after event %d]\n", cursor)
		after := &rotav1.StreamEventsRequest{TurnId: turnID, AfterSequence: cursor}
		rest, err := c.events.StreamEvents(ctx, after, grpc.WaitForReady(true))
		if err == nil {
			err = drain(rest.Recv, advance)
		}
		if status.Code(err) != codes.Unavailable {
			return err
		}
		time.Sleep(time.Second)
	}
}

type frame interface{ GetEvents() []*rotav1.Event }

// drain handles a stream's events until it ends.
func drain[F frame](receive func() (F, error), handle func(*rotav1.Event) error) error {
	for {
		next, err := receive()
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		for _, event := range next.GetEvents() {
			if err := handle(event); err != nil {
				return err
			}
		}
	}
}

// persist repeats a call through an outage. Its request id makes that harmless.
func persist[Request, Response any](
	ctx context.Context,
	method func(context.Context, Request, ...grpc.CallOption) (Response, error),
	request Request,
) (Response, error) {
	for {
		response, err := method(ctx, request, grpc.WaitForReady(true))
		if status.Code(err) != codes.Unavailable {
			return response, err
		}
		time.Sleep(time.Second)
	}
}

// detailOf says why Rota refused a call. It is nil for an error from elsewhere, such as a broken connection.
func detailOf(err error) *rotav1.ErrorDetail {
	for _, detail := range status.Convert(err).Details() {
		if detail, ok := detail.(*rotav1.ErrorDetail); ok {
			return detail
		}
	}
	return nil
}

func newRequestID() string {
	id := make([]byte, 16)
	if _, err := rand.Read(id); err != nil {
		panic(err)
	}
	return hex.EncodeToString(id)
}
