"""Loopback mocks of model providers, for the real LangChain clients. Each refuses what its provider refuses.

    from providers.mocks import MOCKS, Anthropic, Call, Fault, Reply, Stop

    with Anthropic() as mock:  # or: for kind in MOCKS
        mock.script(
            Fault.RATE_LIMIT,  # with a Retry-After of mock.retry_after seconds
            Reply(reasoning="Hm.", calls=[Call("fetch", {"what": "x"})]),
            Reply('{"facts": [', stop=Stop.CUT_OFF),
        )
        mock.answer = lambda body: Reply("Done.")  # once the script is used up; may return a Fault or an Error
        model = mock.client()  # retries are off; keywords go to the client's class
        ...
        mock.requests  # the JSON body of every request
        mock.prompts  # what the model read in each accepted request, as a list of Pieces
        mock.refused  # why each request that broke a rule got a 400

`Error(400, "tools are not supported")` is any other error, in the provider's own envelope. Replies are never
streamed, except that Ollama's is a stream of one line.
"""

from providers.claude_mocks import Anthropic, Bedrock
from providers.gemini_mock import Gemini
from providers.mock_server import Call, Error, Fault, Mock, Piece, Reply, Stop
from providers.openai_mocks import ChainedResponses, Gemma, Ollama, OpenAIChat, Responses

MOCKS = [OpenAIChat, Gemma, Responses, ChainedResponses, Anthropic, Bedrock, Gemini, Ollama]

__all__ = [
    "MOCKS",
    "Anthropic",
    "Bedrock",
    "Call",
    "ChainedResponses",
    "Error",
    "Fault",
    "Gemini",
    "Gemma",
    "Mock",
    "Ollama",
    "OpenAIChat",
    "Piece",
    "Reply",
    "Responses",
    "Stop",
]
