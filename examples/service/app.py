"""A support service for several tenants, with streaming, an approval step, incognito chats, a memory page and erasure.

pip install fastapi uvicorn
MODEL=provider:name TOKENS='{"a-long-secret": ["acme", "ada"]}' uvicorn --factory app:from_environment
"""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.types import Command
from pydantic import BaseModel, Field

from langmem_plus import InputError, Memory, NotFoundError, Scope


@dataclass
class Context:
    tenant: str
    user_id: str
    product: str
    incognito: bool


class Message(BaseModel):
    text: str = Field(min_length=1, max_length=10_000)
    product: str = Field("general", min_length=1, max_length=100)
    incognito: bool = False


class Decision(BaseModel):
    approve: bool


@tool
def refund(order: str) -> str:
    """Refund an order."""
    return f"Refunded order {order}."


def make_agent(model, memory: Memory):
    whose = ("tenant", "user_id")
    remembering = memory.middleware(
        scope_from=whose,
        mode=lambda runtime: "read" if runtime.context.incognito else "on",
        metadata=lambda runtime: {"product": runtime.context.product},
    )
    return create_agent(
        model,
        [refund, *memory.tools(scope_from=whose)],
        middleware=[HumanInTheLoopMiddleware({"refund": True}), remembering],
        context_schema=Context,
        checkpointer=memory.checkpointer,
    )


def caller(request: Request, bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> Scope:
    """Put your own authentication here. The scope must come from it, and never from the request's body or path."""
    labels = request.app.state.tokens.get(bearer.credentials)
    if labels is None:
        raise HTTPException(401, "Unknown token.")
    return request.app.state.memory.scope(*labels)


Caller = Annotated[Scope, Depends(caller)]
routes = APIRouter()


async def own_thread(request: Request, thread_id: str, scope: Caller) -> str:
    """The checkpointer serves any thread that it is asked for, so another user's is refused here."""
    owner = await request.app.state.memory.aowner(thread_id)
    if owner is not None and owner.labels != scope.labels:
        raise HTTPException(404, "No such chat.")
    return thread_id


Thread = Annotated[str, Depends(own_thread)]


async def events(agent, given, thread: str, context: Context) -> AsyncIterator[str]:
    """One run, as server-sent events."""
    # The checkpoint keeps these, so that a run which waits for approval resumes as it began.
    choices = {"product": context.product, "incognito": context.incognito}
    config = {"configurable": {"thread_id": thread}, "metadata": choices}
    async for kind, item in agent.astream(given, config, context=context, stream_mode=["messages", "updates"]):
        if kind == "messages" and isinstance(item[0], AIMessage) and item[0].text:
            yield f"data: {json.dumps({'text': item[0].text})}\n\n"
        elif kind == "updates" and "__interrupt__" in item:
            yield f"data: {json.dumps({'approve': item['__interrupt__'][0].value['action_requests']})}\n\n"


@routes.post("/chats/{thread_id}")
async def chat(request: Request, thread: Thread, scope: Caller, message: Message):
    agent = request.app.state.agent
    if (await agent.aget_state({"configurable": {"thread_id": thread}})).interrupts:
        raise HTTPException(409, "This chat waits for an approval.")
    context = Context(*scope.labels, product=message.product, incognito=message.incognito)
    given = {"messages": [{"role": "user", "content": message.text}]}
    return StreamingResponse(events(agent, given, thread, context), media_type="text/event-stream")


@routes.post("/chats/{thread_id}/approval")
async def decide(request: Request, thread: Thread, scope: Caller, decision: Decision):
    agent = request.app.state.agent
    state = await agent.aget_state({"configurable": {"thread_id": thread}})
    if not state.interrupts:
        raise HTTPException(409, "Nothing waits for approval.")
    verdict = {"type": "approve" if decision.approve else "reject"}
    given = Command(resume={"decisions": [verdict for _ in state.interrupts[0].value["action_requests"]]})
    context = Context(*scope.labels, product=state.metadata["product"], incognito=state.metadata["incognito"])
    return StreamingResponse(events(agent, given, thread, context), media_type="text/event-stream")


@routes.delete("/chats/{thread_id}")
async def delete_chat(thread: Thread, scope: Caller):
    """The client calls this when an incognito chat ends, too: until then the checkpointer has its words."""
    try:
        return await scope.aforget_session(thread)
    except NotFoundError:
        raise HTTPException(404, "No such chat.") from None


@routes.get("/memory")
async def memory_page(
    scope: Caller,
    product: str | None = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
    offset: Annotated[int, Query(ge=0)] = 0,
):
    page = {"where": {"product": product} if product else None, "limit": limit, "offset": offset}
    return {
        "facts": [{"id": fact.id, "text": fact.text, "at": fact.at} for fact in await scope.afacts(**page)],
        "chats": await scope.asessions(**page),
    }


@routes.get("/memory/export")
async def data_request(scope: Caller):
    return await scope.aexport("readable")


@routes.delete("/memory/{fact_id}")
async def forget(scope: Caller, fact_id: str):
    try:
        return await scope.aforget(fact_id)
    except NotFoundError:
        raise HTTPException(404, "No such fact.") from None


@routes.delete("/memory")
async def erase(scope: Caller):
    return await scope.aerase()


def make_app(model, memory: Memory, tokens: dict[str, list[str]]) -> FastAPI:
    """`tokens` gives the tenant and the user for each bearer token."""

    @asynccontextmanager
    async def lifespan(_: FastAPI):
        async with memory:
            yield

    app = FastAPI(lifespan=lifespan)
    app.state.memory, app.state.agent, app.state.tokens = memory, make_agent(model, memory), tokens
    app.include_router(routes)
    app.add_exception_handler(InputError, lambda _, error: JSONResponse({"detail": str(error)}, 422))
    return app


def from_environment() -> FastAPI:
    model = os.environ["MODEL"]
    return make_app(model, Memory("support-memory", model=model), json.loads(os.environ["TOKENS"]))
