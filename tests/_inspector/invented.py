"""An invented user with something on every screen. docs/inspector.png shows her."""

from helpers import config, say
from langchain.agents import create_agent
from langchain_core.messages import AIMessage

from langmem_plus.testing import ScriptedModel


def answer(memory, request, reply, *, thread="chat", user="ada", **options):
    agent = create_agent(ScriptedModel(reply), middleware=[memory.middleware(**options)])
    agent.invoke({"messages": request}, config(thread, user))


def learn_a_lesson(scope, session="deploy"):
    say(scope, "Run the tests", session=session)
    error = "ModuleNotFoundError: No module named 'shop'"
    scope.record_action("shell", session=session, success=False, result=error, arguments={"command": "pytest"})
    scope.record_action("shell", session=session, success=True, arguments={"command": "PYTHONPATH=src pytest"})


def fail_and_be_reminded(memory, first_request, second_request):
    """Two turns of the thread "work". In the second a tool fails, and the model is given a lesson."""

    def shell(command: str) -> str:
        """Run a command."""
        return "Error: ModuleNotFoundError: No module named 'shop'"

    ada = memory.scope("ada")
    learn_a_lesson(ada)
    ada.approve(ada.pending()[0].id)
    call = AIMessage("", tool_calls=[{"name": "shell", "args": {"command": "pytest"}, "id": "call"}])
    model = ScriptedModel(["Upstairs.", call, "All green."])
    agent = create_agent(model, [shell], middleware=[memory.middleware()], checkpointer=memory.checkpointer)
    for request in (first_request, second_request):
        agent.invoke({"messages": request}, config("work", "ada"))


def populate(memory, clock):
    ada = memory.scope("ada")
    memory.scope("acme", "handbook").remember("The office canteen serves dinner until eight.")
    memory.scope("grace").remember("Grace plays the oboe.")
    say(ada, "Hi, I'm Ada. I live in Lisbon, and please keep your answers short.", session="first-chat")
    say(ada, "I'm vegetarian and allergic to peanuts. I love jazz.", session="first-chat")
    ada.facts()
    clock.advance(days=70)
    say(ada, "My sister is called Maya. My manager is called Tom. I work at Acme.", session="family")
    ada.remember("Maya works at Initech with Lena.", entity="Maya")
    ada.remember("Lena leads the Atlas project.", entity="Lena")
    ada.remember("Atlas ships in June, and Tom signs it off.", entity="Atlas")
    clock.advance(days=95)
    say(ada, "Big news this week. Actually, I moved to Porto. The flat looks over the river.", session="the-move")
    say(ada, "I work as a nurse. I work as a teacher.", session="forms")
    learn_a_lesson(ada)
    ada.facts()
    clock.advance(days=20)
    options = {"thread": "friday-dinner", "shared": [("acme", "handbook")]}
    reply = "Try a **vegetarian francesinha** near the river in Porto. Ask them to leave out the peanuts."
    answer(memory, "Where should I have a vegetarian dinner? Is the canteen open?", reply, **options)
    answer(memory, "Any jazz afterwards? My favourite drink is port.", "There is a late set at nine.", **options)
    return ada
