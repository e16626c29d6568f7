"""Fits the ranking's weights, and scores each LoCoMo conversation with weights that were fitted without it."""

import numpy as np
import sets

from langmem_plus import Memory
from langmem_plus._loop.recall import rank
from langmem_plus.testing import Clock

LONGMEMEVAL_WEIGHT = 0.3  # Its evidence and its distractors come from different sources, which is easy to overfit.
RIDGE = 2e-4


def collect(corpora):
    """For each question: its corpus, the candidates' signals, their message ids, and the evidence."""
    cases, seen, real, clock = [], [], rank.signals, Clock()
    rank.signals = lambda pool: seen.append((pool, real(pool))) or seen[-1][1]
    with Memory.temporary(chroma=None, clock=clock) as memory:
        for corpus in corpora:
            scope = memory.scope(corpus.name)
            corpus.record(scope)
            memory.flush()
            with memory._location.records.read() as tx:
                ids = dict(tx.all("SELECT seq, message_id FROM records"))
            for question in corpus.questions:
                clock.now = question.asked
                scope.recall(question.text, k=10, kinds=["episode"])
                if seen:
                    pool, signals = seen.pop()
                    found = [ids[seq] for seq in pool.table["record"][pool.positions].tolist()]
                    cases.append(
                        (corpus.name, np.array([signals[n] for n in rank.WEIGHTS]).T, found, question.evidence)
                    )
    return cases


def fit(cases):
    """Softmax over each question's candidates, by damped Newton steps. The first weight is held as it is."""
    weights = np.array([rank.WEIGHTS["match"]] + [0.0] * (len(rank.WEIGHTS) - 1))
    for step in range(12):
        gradient, hessian = 2 * RIDGE * len(cases) * weights, 2 * RIDGE * len(cases) * np.eye(len(weights))
        for name, signals, ids, evidence in cases:
            wanted = np.isin(ids, evidence) / len(evidence) * (LONGMEMEVAL_WEIGHT if name == "longmemeval" else 1)
            chance = np.exp(signals @ weights - (signals @ weights).max())
            chance /= chance.sum()
            centred = signals - chance @ signals
            gradient -= wanted @ centred
            hessian += wanted.sum() * centred.T @ (centred * chance[:, None])
        weights[1:] -= np.linalg.solve(hessian[1:, 1:], gradient[1:]) * (0.3 if step < 5 else 0.9)
    return weights


def recall(case, weights):
    _, signals, ids, evidence = case
    return np.isin(evidence, list(dict.fromkeys(ids[n] for n in np.argsort(-signals @ weights)))[:10]).mean()


if __name__ == "__main__":
    data = sets.arguments(__doc__).parse_args().data
    conversations = list(sets.locomo(data))
    cases, held_out = collect([*conversations, sets.longmemeval(data)]), []
    for conversation in conversations:
        weights = fit([case for case in cases if case[0] != conversation.name])
        held_out += [recall(case, weights) for case in cases if case[0] == conversation.name]
    print(f"LoCoMo recall@10, each conversation held out: {np.mean(held_out):.3f}")
    print({name: round(float(weight), 2) for name, weight in zip(rank.WEIGHTS, fit(cases), strict=True)})
