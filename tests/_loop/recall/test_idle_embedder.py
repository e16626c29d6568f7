from langchain.agents import create_agent

from langmem_plus import Memory
from langmem_plus.testing import HashEmbeddings, ScriptedModel


class Counting(HashEmbeddings):
    def __init__(self):
        super().__init__()
        self.queries = []

    def embed_query(self, text):
        self.queries.append(text)
        return super().embed_query(text)


def test_a_query_is_embedded_only_if_there_is_something_beyond_the_window(tmp_path):
    embeddings, model, question = Counting(), ScriptedModel(), "What did I say about the ferry to Oslo?"
    with Memory(tmp_path, embeddings=embeddings, chroma=None, worker=False) as memory:
        memory.scope("ada").record([{"role": "user", "content": "The ferry to Oslo leaves at nine."}], session="old")
        memory.flush()
        agent = create_agent(model, middleware=[memory.middleware()], checkpointer=memory.checkpointer)
        agent.invoke({"messages": question}, {"configurable": {"thread_id": "b", "user_id": "bob"}})
        assert question not in embeddings.queries
        agent.invoke({"messages": question}, {"configurable": {"thread_id": "a", "user_id": "ada"}})
        assert question in embeddings.queries
        assert "leaves at nine" in model.last_prompt
