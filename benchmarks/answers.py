"""Answers the questions through a real agent and chat model, with memory and without, and scores the answers."""

import re
from collections import Counter, defaultdict
from contextlib import closing
from itertools import islice
from statistics import mean

import agents
import sets
import vector_cache
from langchain.agents import create_agent
from langchain.chat_models import init_chat_model

INSTRUCTIONS = "Today is {today:%Y-%m-%d}. Answer the question in as few words as you can. If you don't know, say so."
JUDGING = """Does the answer say what the gold answer says? The wording may differ. Reply with yes or no.

Question: {question}
Gold answer: {gold}
Answer: {answer}"""
ARTICLES = {"a", "an", "the"}


def words(text):
    """The words that count in a comparison, which as in SQuAD ignores case, punctuation and articles."""
    return [word for word in re.findall(r"\w+", text.casefold()) if word not in ARTICLES]


def token_f1(answer, gold):
    said, wanted = Counter(words(answer)), Counter(words(gold))
    shared = (said & wanted).total()
    if not shared:
        return 0.0
    return 2 * shared / (said.total() + wanted.total())


def contains(answer, gold):
    # The outer spaces keep "2" from matching "2023".
    return f" {' '.join(words(gold))} " in f" {' '.join(words(answer))} "


def score(question, answer, judge):
    scores = {"token F1": token_f1(answer, question.answer), "contains the gold": contains(answer, question.answer)}
    if judge:
        verdict = judge.invoke(JUDGING.format(question=question.text, gold=question.answer, answer=answer))
        scores["judged right"] = words(verdict.text)[:1] == ["yes"]
    return scores


def answered(corpora, model):
    """Each question, with the answer of each agent."""
    for corpus in corpora:
        with agents.remembered(corpus) as memory:
            for question in corpus.questions:
                prompt = INSTRUCTIONS.format(today=question.asked)
                rivals = {
                    "with memory": agents.agent_with(memory, model, system_prompt=prompt),
                    "without": create_agent(model, system_prompt=prompt),
                }
                answers = {}
                for name, agent in rivals.items():
                    _, answer = agents.ask(agent, question.text)
                    answers[name] = answer.text
                yield question, answers


def run(name, model, judge, options):
    scores = defaultdict(lambda: defaultdict(list))
    with closing(answered(sets.chats(options.data, name), model)) as results:
        for question, answers in islice(results, options.limit):
            if options.show:
                print(f"{question.text}\n  gold: {question.answer!r}")
            for agent, answer in answers.items():
                if options.show:
                    print(f"  {agent}: {answer!r}", flush=True)
                for measure, value in score(question, answer, judge).items():
                    scores[agent][measure].append(value)
    print(name)
    for agent, measures in scores.items():
        figures = (f"{measure} {mean(values):.3f} of {len(values)}" for measure, values in measures.items())
        print(f"  {agent}:", ", ".join(figures), flush=True)


def chat_model(name, options):
    settings = {"base_url": options.base_url, "max_tokens": options.max_tokens}
    chosen = {setting: value for setting, value in settings.items() if value is not None}
    return init_chat_model(name, temperature=0, **chosen)


def main():
    parser = sets.arguments(__doc__)
    parser.add_argument("--model", required=True, metavar="PROVIDER:NAME", help="the chat model that answers")
    parser.add_argument("--judge", metavar="PROVIDER:NAME", help="also have this chat model judge each answer")
    parser.add_argument("--base-url", help="the server of both models, if it is not their provider's own")
    parser.add_argument("--max-tokens", type=int, metavar="N", help="cut each reply short, for a model that rambles")
    parser.add_argument("--sets", nargs="+", choices=sets.CHATS, default=list(sets.CHATS))
    parser.add_argument("--limit", type=int, metavar="N", help="only the first N questions of each set")
    parser.add_argument("--show", action="store_true", help="print every answer")
    vector_cache.add_option(parser)
    options = parser.parse_args()
    if options.cache:
        vector_cache.install(options.cache)
    model = chat_model(options.model, options)
    judge = chat_model(options.judge, options) if options.judge else None
    for name in options.sets:
        run(name, model, judge, options)


if __name__ == "__main__":
    main()
