"""OpenAI's two APIs, and the servers whose messages look like its chat API's."""

import json
from types import MappingProxyType

from providers.mock_server import Error, Fault, Mock, Piece, Reply, Stop, alternate, new_id, require


def pieces_of(message):
    """A message or an item as its blocks, followed by whatever else it holds, such as calls."""
    role = message.get("role", message.get("type"))
    content = message.get("content") or []
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    rest = {key: value for key, value in message.items() if key not in ("role", "content", "type")}
    return [Piece.of(role, block) for block in [*blocks, rest] if block]


def prompt_of(body, messages):
    tools = [Piece.of("tools", tool) for tool in body.get("tools") or []]
    return tools + [piece for message in messages for piece in pieces_of(message)]


def check_content(messages):
    require(messages, "Invalid 'messages': empty array.")
    for index, message in enumerate(messages):
        if message.get("role") in ("user", "assistant"):
            require(message.get("content") or message.get("tool_calls"), f"messages[{index}] must have content.")


def check_results(messages):
    unanswered = "An assistant message with 'tool_calls' must be followed by tool messages responding to each call."
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            # Ollama's client sends no ids, so there a result answers the next call.
            answered = message.get("tool_call_id") if any(waiting) else None
            require(answered in waiting, "A message with role 'tool' must respond to a message with 'tool_calls'.")
            waiting.remove(answered)
        else:
            require(not waiting, unanswered)
            waiting = [call.get("id") for call in message.get("tool_calls") or []]
    require(not waiting, unanswered)


class Chat(Mock):
    def prompt(self, body):
        return prompt_of(body, body["messages"])

    def check(self, body):
        check_content(body["messages"])
        check_results(body["messages"])


class OpenAI(Mock):
    """The client and the errors, which both APIs share."""

    faults = MappingProxyType(
        {
            Fault.RATE_LIMIT: Error(429, "Rate limit reached for requests.", "rate_limit_exceeded"),
            Fault.SERVER_ERROR: Error(500, "The server had an error processing your request.", "server_error"),
            Fault.OVERLOADED: Error(503, "The engine is currently overloaded.", "server_error"),
            Fault.WRONG_KEY: Error(401, "Incorrect API key provided.", "invalid_api_key"),
            Fault.NOT_FOUND: Error(404, "The model does not exist.", "model_not_found"),
            Fault.CONTEXT_OVERFLOW: Error(
                400, "This model's maximum context length is 128000 tokens.", "context_length_exceeded"
            ),
            # As Azure words it.
            Fault.CONTENT_FILTER: Error(
                400, "The response was filtered due to the content management policy.", "content_filter"
            ),
        }
    )

    def client(self, **options):
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(base_url=self.url, **{"model": "mock", "api_key": "none", "max_retries": 0} | options)

    def error_body(self, error):
        kind = "server_error" if error.status >= 500 else "invalid_request_error"
        return {"error": {"message": error.message, "type": kind, "param": None, "code": error.code}}


class OpenAIChat(OpenAI, Chat):
    def reply_body(self, reply, body):
        message = {"role": "assistant", "content": reply.text or None}
        if reply.stop is Stop.REFUSED:
            message |= {"content": None, "refusal": reply.text or "I can't help with that."}
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
        if reply.calls:
            message["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": json.dumps(call.args)}}
                for call in reply.calls
            ]
        finished = "tool_calls" if reply.calls else "stop"
        reason = {Stop.CUT_OFF: "length", Stop.FILTERED: "content_filter"}.get(reply.stop, finished)
        return {
            "id": new_id("chatcmpl"),
            "model": body["model"],
            "choices": [{"index": 0, "finish_reason": reason, "message": message}],
            "usage": {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10},
        }


class Gemma(OpenAIChat):
    """A server such as vLLM with a chat template like Gemma's or Mistral's, which skips over a tool loop's steps."""

    def check(self, body):
        super().check(body)
        roles = [message["role"] for message in body["messages"] if not message.get("tool_calls")]
        if roles[:1] == ["system"]:
            del roles[0]
        require(
            alternate(role for role in roles if role != "tool"),
            "Conversation roles must alternate user/assistant/user/assistant/...",
        )


class Responses(OpenAI):
    def __init__(self):
        super().__init__()
        self._conversations = {}  # By a response's id, every item up to its end.

    def client(self, **options):
        return super().client(use_responses_api=True, **options)

    def items(self, body):
        previous = body.get("previous_response_id")
        require(previous is None or previous in self._conversations, f"Previous response '{previous}' not found.")
        return self._conversations.get(previous, []) + body["input"]

    def prompt(self, body):
        return prompt_of(body, self.items(body))

    def check(self, body):
        items = self.items(body)
        check_content(items)
        calls = {item["call_id"] for item in items if item.get("type") == "function_call"}
        results = {item["call_id"] for item in items if item.get("type") == "function_call_output"}
        require(calls <= results, f"No tool output found for function call {calls - results}.")
        require(results <= calls, f"No tool call found for function call output {results - calls}.")
        for item, following in zip(items, [*items[1:], {}], strict=True):
            if item.get("type") == "reasoning":
                require(
                    following.get("role") == "assistant" or following.get("type") == "function_call",
                    "An item of type 'reasoning' was provided without its required following item.",
                )

    def output(self, reply):
        items = []
        if reply.reasoning:
            summary = [{"type": "summary_text", "text": reply.reasoning}]
            items.append({"type": "reasoning", "id": new_id("rs"), "summary": summary})
        message = {"type": "message", "id": new_id("msg"), "role": "assistant", "status": "completed"}
        if reply.stop is Stop.REFUSED:
            refusal = {"type": "refusal", "refusal": reply.text or "I can't help with that."}
            items.append(message | {"content": [refusal]})
        elif reply.text:
            items.append(message | {"content": [{"type": "output_text", "text": reply.text, "annotations": []}]})
        for call in reply.calls:
            made = {"call_id": call.id, "name": call.name, "arguments": json.dumps(call.args)}
            items.append({"type": "function_call", "id": new_id("fc"), **made})
        return items

    def reply_body(self, reply, body):
        response_id, output = new_id("resp"), self.output(reply)
        self._conversations[response_id] = self.items(body) + output
        unfinished = {Stop.CUT_OFF: "max_output_tokens", Stop.FILTERED: "content_filter"}.get(reply.stop)
        return {
            "id": response_id,
            "object": "response",
            "created_at": 0,
            "model": body["model"],
            "status": "incomplete" if unfinished else "completed",
            "incomplete_details": {"reason": unfinished} if unfinished else None,
            "output": output,
            "text": body.get("text"),
            "usage": {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10},
        }


class ChainedResponses(Responses):
    """The client sends only what follows the last answer. `prompts` also has what the server kept."""

    def client(self, **options):
        return super().client(use_previous_response_id=True, **options)


class Ollama(Chat):
    faults = MappingProxyType(
        {
            Fault.RATE_LIMIT: Error(429, "too many requests"),
            Fault.SERVER_ERROR: Error(500, "llama runner process has terminated"),
            Fault.OVERLOADED: Error(503, "server busy, please try again. maximum pending requests exceeded"),
            Fault.WRONG_KEY: Error(401, "unauthorized"),
            Fault.NOT_FOUND: Error(404, "model 'mock' not found"),
            Fault.CONTEXT_OVERFLOW: Error(400, "the input length exceeds the context length"),
            # Ollama has no filter: the model declines in words.
            Fault.CONTENT_FILTER: Reply("I can't help with that."),
        }
    )

    def client(self, **options):
        from langchain_ollama import ChatOllama

        return ChatOllama(base_url=self.url, **{"model": "mock"} | options)

    def reply_body(self, reply, body):
        message = {"role": "assistant", "content": reply.text}
        if reply.reasoning:
            message["thinking"] = reply.reasoning
        if reply.calls:
            message["tool_calls"] = [{"function": {"name": call.name, "arguments": call.args}} for call in reply.calls]
        return {
            "model": body["model"],
            "message": message,
            "done": True,
            "done_reason": "length" if reply.stop is Stop.CUT_OFF else "stop",
            "prompt_eval_count": 7,
            "eval_count": 3,
        }

    def error_body(self, error):
        return {"error": error.message}
