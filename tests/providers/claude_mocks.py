"""Claude, at Anthropic and on Bedrock Converse. Both bind a thinking block to everything before it."""

import hashlib
import json
import os
from itertools import groupby
from types import MappingProxyType
from unittest.mock import patch

from providers.mock_server import Error, Fault, Mock, Piece, Reply, Stop, alternate, new_id, require


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def without_cache_marks(value):
    if isinstance(value, list):
        return [without_cache_marks(item) for item in value if not (isinstance(item, dict) and "cachePoint" in item)]
    if isinstance(value, dict):
        return {key: without_cache_marks(item) for key, item in value.items() if key != "cache_control"}
    return value


def pieces_of(role, content):
    return [Piece.of(role, block) for block in without_cache_marks(blocks_of(content))]


def sign(prefix, thinking):
    return hashlib.sha256(json.dumps([prefix, thinking]).encode()).hexdigest()


class Claude(Mock):
    """The rules. A subclass says how its API spells tools, calls, results and thinking."""

    def preamble(self, body):
        return pieces_of("tools", self.tools(body)) + pieces_of("system", body.get("system", []))

    def prompt(self, body):
        pieces = self.preamble(body)
        for message in body["messages"]:
            pieces += pieces_of(message["role"], message["content"])
        return pieces

    def check(self, body):
        messages = body["messages"]
        require(messages, "messages: at least one message is required")
        require(messages[-1]["role"] != "assistant", "The conversation must end with a user message.")
        self.check_content(messages)
        self.check_results(messages)
        self.check_thinking(body)

    def check_content(self, messages):
        for index, message in enumerate(messages):
            require(message["content"], f"messages.{index}: all messages must have non-empty content")
            texts = [block["text"] for block in blocks_of(message["content"]) if "text" in block]
            require(all(map(str.strip, texts)), f"messages.{index}: text content blocks must be non-empty")

    def check_results(self, messages):
        waiting = []
        for _, run in groupby(messages, key=lambda message: message["role"]):
            blocks = [block for message in run for block in blocks_of(message["content"])]
            results = [self.result_id(block) for block in blocks]
            require(
                set(results[: len(waiting)]) == set(waiting),
                f"`tool_use` ids were found without `tool_result` blocks immediately after: {waiting}",
            )
            require(not any(results[len(waiting) :]), "unexpected `tool_use_id` found in `tool_result` blocks")
            waiting = list(filter(None, map(self.call_id, blocks)))

    def check_thinking(self, body):
        prefix = self.preamble(body)
        for index, message in enumerate(body["messages"]):
            for thinking, signature in filter(None, map(self.thinking, blocks_of(message["content"]))):
                require(
                    signature == sign(prefix, thinking),
                    f"messages.{index}.content.0: Invalid `signature` in `thinking` block. "
                    "The block is bound to a different conversation.",
                )
            prefix += pieces_of(message["role"], message["content"])

    def stop_reason(self, reply):
        return {
            Stop.FINISHED: "tool_use" if reply.calls else "end_turn",
            Stop.CUT_OFF: "max_tokens",
            Stop.REFUSED: self.refusal,
            Stop.FILTERED: self.refusal,
        }[reply.stop]


class Anthropic(Claude):
    refusal = "refusal"
    faults = MappingProxyType(
        {
            Fault.RATE_LIMIT: Error(429, "This request would exceed your rate limit.", "rate_limit_error"),
            Fault.SERVER_ERROR: Error(500, "Internal server error", "api_error"),
            Fault.OVERLOADED: Error(529, "Overloaded", "overloaded_error"),
            Fault.WRONG_KEY: Error(401, "invalid x-api-key", "authentication_error"),
            Fault.NOT_FOUND: Error(404, "model: not found", "not_found_error"),
            Fault.CONTEXT_OVERFLOW: Error(400, "prompt is too long: 210000 tokens > 200000 maximum"),
            Fault.CONTENT_FILTER: Error(400, "Output blocked by content filtering policy"),
        }
    )

    def client(self, **options):
        from langchain_anthropic import ChatAnthropic

        defaults = {"model": "claude-sonnet-5-5", "api_key": "none", "max_retries": 0, "max_tokens": 4096}
        return ChatAnthropic(base_url=self.url, **defaults | options)

    def tools(self, body):
        return body.get("tools", [])

    def call_id(self, block):
        return block["id"] if block["type"] == "tool_use" else None

    def result_id(self, block):
        return block.get("tool_use_id")

    def thinking(self, block):
        return (block["thinking"], block.get("signature")) if block["type"] == "thinking" else None

    def reply_body(self, reply, body):
        content = []
        if reply.reasoning:
            signature = sign(self.prompt(body), reply.reasoning)
            content.append({"type": "thinking", "thinking": reply.reasoning, "signature": signature})
        if reply.text:
            content.append({"type": "text", "text": reply.text})
        content += [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.args} for call in reply.calls]
        return {
            "id": new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": self.stop_reason(reply),
            "usage": {"input_tokens": 7, "output_tokens": 3},
        }

    def error_body(self, error):
        return {"type": "error", "error": {"type": error.code or "invalid_request_error", "message": error.message}}


class Bedrock(Claude):
    refusal = "content_filtered"
    faults = MappingProxyType(
        {
            Fault.RATE_LIMIT: Error(429, "Too many requests, please wait before trying again.", "ThrottlingException"),
            Fault.SERVER_ERROR: Error(500, "The server encountered an internal error.", "InternalServerException"),
            Fault.OVERLOADED: Error(503, "Bedrock is unable to process your request.", "ServiceUnavailableException"),
            # AWS answers a wrong key with a 403.
            Fault.WRONG_KEY: Error(
                403, "The security token included in the request is invalid.", "UnrecognizedClientException"
            ),
            Fault.NOT_FOUND: Error(404, "Could not resolve the foundation model.", "ResourceNotFoundException"),
            Fault.CONTEXT_OVERFLOW: Error(400, "Input is too long for requested model."),
            Fault.CONTENT_FILTER: Reply(stop=Stop.FILTERED),
        }
    )

    def client(self, **options):
        from botocore.config import Config
        from langchain_aws import ChatBedrockConverse

        defaults = {
            "model": "us.anthropic.claude-sonnet-5-5",
            "region_name": "us-east-1",
            "aws_access_key_id": "none",
            "aws_secret_access_key": "none",
            "config": Config(retries={"total_max_attempts": 1}, defaults_mode="legacy", proxies={}),
        }
        # With keys, a region and a defaults mode given, boto3 has nothing to ask an instance's metadata service.
        # The switch, which it reads while a client is made, holds even if an option takes one of those away.
        with patch.dict(os.environ, AWS_EC2_METADATA_DISABLED="true"):
            return ChatBedrockConverse(endpoint_url=self.url, **defaults | options)

    def check(self, body):
        require(
            alternate(message["role"] for message in body["messages"]),
            "A conversation must start with a user message and alternate between user and assistant roles.",
        )
        super().check(body)

    def tools(self, body):
        return body.get("toolConfig", {}).get("tools", [])

    def call_id(self, block):
        return block.get("toolUse", {}).get("toolUseId")

    def result_id(self, block):
        return block.get("toolResult", {}).get("toolUseId")

    def thinking(self, block):
        reasoning = block.get("reasoningContent", {}).get("reasoningText")
        return (reasoning["text"], reasoning.get("signature")) if reasoning else None

    def reply_body(self, reply, body):
        content = []
        if reply.reasoning:
            reasoning = {"text": reply.reasoning, "signature": sign(self.prompt(body), reply.reasoning)}
            content.append({"reasoningContent": {"reasoningText": reasoning}})
        if reply.text:
            content.append({"text": reply.text})
        content += [{"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.args}} for call in reply.calls]
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": self.stop_reason(reply),
            "usage": {"inputTokens": 7, "outputTokens": 3, "totalTokens": 10},
            "metrics": {"latencyMs": 1},
        }

    def error_body(self, error):
        return {"message": error.message}

    def error_headers(self, error):
        return super().error_headers(error) | {"x-amzn-ErrorType": error.code or "ValidationException"}
