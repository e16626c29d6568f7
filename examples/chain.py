"""A retriever chain over what a user has said. The model is scripted; put your own in its place."""

from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough

from langmem_plus import Memory
from langmem_plus.testing import ScriptedModel

model = ScriptedModel("OK.")
prompt = ChatPromptTemplate([("human", "Notes from earlier conversations:\n{notes}\n\nQuestion: {question}")])


def as_notes(documents):
    return "\n".join(f"- {doc.page_content} ({doc.metadata['source']}, {doc.metadata['at'][:10]})" for doc in documents)


with Memory.temporary() as memory:
    ada = memory.scope("ada")
    ada.record(
        [{"role": "user", "content": "I'm vegetarian."}, {"role": "user", "content": "My bike has a flat tyre."}],
        session="monday",
    )

    inputs = {"notes": memory.retriever(ada, k=2) | as_notes, "question": RunnablePassthrough()}
    chain = inputs | prompt | model | StrOutputParser()
    chain.invoke("Does she eat meat, or is she vegetarian?")

    print(model.last_prompt)
