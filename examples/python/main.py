"""Runs one turn on Rota over gRPC: streams it, serves a tool, asks for an approval, and reads an error."""

import json
import os
import sys
import time
import uuid

import grpc
from grpc_status import rpc_status

from rota.v1.approval_pb2 import APPROVAL_KIND_TOOL_CALL, Approve, Reject
from rota.v1.approval_service_pb2 import ResolveApprovalRequest
from rota.v1.approval_service_pb2_grpc import ApprovalServiceStub
from rota.v1.error_pb2 import ERROR_REASON_AGENT_NOT_FOUND, ERROR_REASON_APPROVAL_CLOSED, ErrorDetail, ErrorReason
from rota.v1.event_service_pb2 import StreamEventsRequest
from rota.v1.event_service_pb2_grpc import EventServiceStub
from rota.v1.message_pb2 import Part
from rota.v1.session_pb2 import CallerTool, NewSession
from rota.v1.turn_service_pb2 import RunTurnRequest, SubmitToolResultRequest, SubmitTurnRequest
from rota.v1.turn_service_pb2_grpc import TurnServiceStub

ADDRESS = os.environ.get("ROTA_GRPC_ADDRESS", "127.0.0.1:7411")
KEY = os.environ.get("ROTA_API_KEY")
AUTH = [("authorization", f"Bearer {KEY}")] if KEY else []

FIND_ORDER = CallerTool(
    name="find_order",
    description="Says where an order is.",
    input_schema_json=json.dumps(
        {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
    ),
    retry_safe=True,
)


def find_order(order):
    return f"Order {order} was last seen in Oslo."


def main(channel):
    request = RunTurnRequest(
        request_id=str(uuid.uuid4()),
        new_session=NewSession(title="From Python", tools=[FIND_ORDER]),
        input=[Part(text="Order 1042 never arrived.")],
    )
    for event in follow(channel, request):
        match event.WhichOneof("payload"):
            case "text_delta":
                print(event.text_delta.text, end="", flush=True)
            case "message_withdrawn":
                print("\n[that reply was cut short, and starts again]")
            case "tool_started" if event.tool_started.tool_call.name == FIND_ORDER.name:
                serve(channel, event.turn_id, event.tool_started.tool_call)
            case "approval_requested" if event.approval_requested.approval.kind == APPROVAL_KIND_TOOL_CALL:
                decide(channel, event.approval_requested.approval)
            case "turn_completed":
                print(f"\n[completed in session {event.session_id}]")
            case "turn_failed":
                sys.exit(f"The turn failed: {event.turn_failed.failure.message}")
            case "turn_cancelled":
                sys.exit("The turn was cancelled.")

    try:
        mistake = SubmitTurnRequest(agent_id="nobody", input=[Part(text="Hello?")])
        TurnServiceStub(channel).SubmitTurn(mistake, metadata=AUTH)
    except grpc.RpcError as error:
        detail = detail_of(error)
        if detail.reason != ERROR_REASON_AGENT_NOT_FOUND:
            raise
        print(f"[refused, as expected: {ErrorReason.Name(detail.reason)}, agent_id={detail.metadata['agent_id']}]")


def follow(channel, request):
    """Starts a turn, and yields each of its events once, even across a restart of the server."""
    turn_id, cursor = "", 0
    frames, to_the_end = TurnServiceStub(channel).RunTurn(request, metadata=AUTH), False
    while True:
        try:
            for frame in frames:
                for event in frame.events:
                    yield event
                    turn_id, cursor = event.turn_id, event.sequence
            if to_the_end:
                return
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE or not turn_id:
                raise
            time.sleep(1)
        # RunTurn stops when the turn first waits. StreamEvents goes on until it ends.
        print(f"[resuming after event {cursor}]")
        rest = StreamEventsRequest(turn_id=turn_id, after_sequence=cursor)
        frames = EventServiceStub(channel).StreamEvents(rest, metadata=AUTH, wait_for_ready=True)
        to_the_end = True


def serve(channel, turn_id, call):
    print(f"\n[running {call.name} {call.arguments_json}]")
    text = find_order(json.loads(call.arguments_json)["order"])
    result = SubmitToolResultRequest(
        request_id=f"result-{call.id}", turn_id=turn_id, tool_call_id=call.id, content=[Part(text=text)]
    )
    persist(TurnServiceStub(channel).SubmitToolResult, result)


def decide(channel, approval):
    print(f"\nAllow {approval.tool_call.name} {approval.tool_call.arguments_json}? [y/N] ", end="", flush=True)
    agreed = sys.stdin.readline().strip().lower() == "y"
    decision = {"approve": Approve()} if agreed else {"reject": Reject(feedback="Not now.")}
    request = ResolveApprovalRequest(
        request_id=f"decision-{approval.id}", approval_id=approval.id, actor="python-example", **decision
    )
    try:
        persist(ApprovalServiceStub(channel).ResolveApproval, request)
    except grpc.RpcError as error:
        if detail_of(error).reason != ERROR_REASON_APPROVAL_CLOSED:
            raise
        print("[too late: it is no longer pending]")


def persist(method, request):
    """Repeats a call through an outage. Its request_id makes that harmless."""
    while True:
        try:
            return method(request, metadata=AUTH, wait_for_ready=True)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise
            time.sleep(1)


def detail_of(error):
    """Why Rota refused a call. It is empty for an error from elsewhere, such as a broken connection."""
    detail = ErrorDetail()
    if status := rpc_status.from_call(error):
        for packed in status.details:
            packed.Unpack(detail)
    return detail


if __name__ == "__main__":
    try:
        with grpc.insecure_channel(ADDRESS) as channel:
            main(channel)
    except grpc.RpcError as error:
        sys.exit(f"Rota at {ADDRESS}: {error.code().name}: {error.details()}")
