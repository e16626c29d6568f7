"""Gemini's generateContent."""

import base64
import hashlib
import json
from types import MappingProxyType

from providers.mock_server import Error, Fault, Mock, Piece, Reply, Stop, require

FINISH_REASONS = {
    Stop.FINISHED: "STOP",
    Stop.CUT_OFF: "MAX_TOKENS",
    Stop.REFUSED: "SAFETY",
    Stop.FILTERED: "PROHIBITED_CONTENT",
}


def sign(name):
    """Hexadecimal digits come out the same in both of base64's alphabets."""
    return base64.b64encode(hashlib.sha256(json.dumps(name).encode()).hexdigest().encode()).decode()


def parts_with(key, content):
    return [part for part in content["parts"] if key in part]


class Gemini(Mock):
    """Stricter than Gemini in one way: the placeholder that the client puts in for a lost signature is refused."""

    faults = MappingProxyType(
        {
            Fault.RATE_LIMIT: Error(429, "You exceeded your current quota.", "RESOURCE_EXHAUSTED"),
            Fault.SERVER_ERROR: Error(500, "An internal error has occurred.", "INTERNAL"),
            Fault.OVERLOADED: Error(503, "The model is overloaded. Please try again later.", "UNAVAILABLE"),
            # Gemini answers a wrong API key with a 400, and keeps 401 for a wrong OAuth token.
            Fault.WRONG_KEY: Error(400, "API key not valid. Please pass a valid API key."),
            Fault.NOT_FOUND: Error(404, "The model is not found for API version v1beta.", "NOT_FOUND"),
            Fault.CONTEXT_OVERFLOW: Error(
                400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."
            ),
            Fault.CONTENT_FILTER: Reply(stop=Stop.FILTERED),
        }
    )

    def client(self, **options):
        from langchain_google_genai import ChatGoogleGenerativeAI

        # This client counts attempts, not retries.
        defaults = {"model": "gemini-3-flash-preview", "api_key": "none", "max_retries": 1, "vertexai": False}
        return ChatGoogleGenerativeAI(base_url=self.url, **defaults | options)

    def prompt(self, body):
        pieces = [Piece.of("tools", tool) for tool in body.get("tools", [])]
        pieces += [Piece.of("system", part) for part in body.get("systemInstruction", {}).get("parts", [])]
        return pieces + [Piece.of(content["role"], part) for content in body["contents"] for part in content["parts"]]

    def check(self, body):
        contents = body.get("contents")
        require(contents, "contents is not specified")
        for content in contents:
            require(content.get("parts"), "contents.parts must not be empty.")
            require({"text": ""} not in content["parts"], "Unable to submit request: it has an empty text parameter.")
        self.check_results(contents)
        self.check_signatures(contents)

    def check_results(self, contents):
        unanswered = "The number of function response parts must equal that of the function call turn's calls."
        waiting, previous_role = 0, None
        for content in contents:
            require(len(parts_with("functionResponse", content)) == waiting, unanswered)
            waiting = len(parts_with("functionCall", content))
            if waiting:
                require(previous_role == "user", "A function call turn must come immediately after a user turn.")
            previous_role = content["role"]
        require(not waiting, unanswered)

    def check_signatures(self, contents):
        """The first call of each step is signed, back to the last thing that the user said."""
        for content in reversed(contents):
            if content["role"] == "user" and not parts_with("functionResponse", content):
                return
            for part in parts_with("functionCall", content)[:1]:
                require(
                    part.get("thoughtSignature") == sign(part["functionCall"]["name"]),
                    "Function call is missing a thought_signature in functionCall parts.",
                )

    def reply_body(self, reply, body):
        parts = []
        if reply.reasoning:
            parts.append({"text": reply.reasoning, "thought": True})
        if reply.text:
            parts.append({"text": reply.text})
        calls = [{"functionCall": {"id": call.id, "name": call.name, "args": call.args}} for call in reply.calls]
        if calls:
            calls[0]["thoughtSignature"] = sign(reply.calls[0].name)
        candidate = {"content": {"role": "model", "parts": parts + calls}, "finishReason": FINISH_REASONS[reply.stop]}
        usage = {"promptTokenCount": 7, "candidatesTokenCount": 3, "totalTokenCount": 10}
        return {"candidates": [candidate], "usageMetadata": usage}

    def error_body(self, error):
        body = {"code": error.status, "message": error.message, "status": error.code or "INVALID_ARGUMENT"}
        if error.retry_after is not None:
            delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{error.retry_after}s"}
            body["details"] = [delay]
        return {"error": body}
