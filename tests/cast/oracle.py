"""CAST, sampled cores and the polish, step by step, with every affinity summed afresh."""

import math

import numpy as np


def plain_cast(S, t):
    labels = np.full(len(S), -1)
    while (labels < 0).any():
        inside, acted = np.zeros(len(S), bool), True
        while acted:
            acted = False
            while len(outside := np.flatnonzero((labels < 0) & ~inside)):
                affinity = S[outside][:, inside].sum(axis=1)
                if affinity.max() < t * inside.sum():
                    break
                inside[outside[affinity.argmax()]] = acted = True
            while (affinity := S[inside][:, inside].sum(axis=1)).min() < t * inside.sum():
                inside[np.flatnonzero(inside)[affinity.argmin()]], acted = False, True
        labels[inside] = labels.max() + 1
    return labels


def plain_polish(S, t, labels):
    labels, moved = labels.copy(), True
    Z = S - t
    np.fill_diagonal(Z, 0)
    while moved:
        moved = False
        for x in range(len(S)):
            gains = {label: Z[x, labels == label].sum() for label in np.unique(labels)}
            best = max(gains, key=gains.get)
            if gains[best] > gains[labels[x]]:
                labels[x], moved = best, True
    return labels


def plain_polish_and_merge(S, t, labels):
    while True:
        labels = plain_polish(S, t, labels)
        merged, free = labels.copy(), np.unique(labels).tolist()
        while free:
            own = free.pop(0)
            sums = {other: (S - t)[np.ix_(labels == own, labels == other)].sum() for other in free}
            if sums and sums[other := max(sums, key=sums.get)] > 0:
                merged[labels == other] = own
                free.remove(other)
        if (merged == labels).all():
            return labels
        labels = merged


def plain_cores(S, t, seed):
    n, Z, random = len(S), S - t, np.random.default_rng(seed)
    labels = np.full(n, -1)
    while len(free := np.flatnonzero(labels < 0)):
        sample = free[random.permutation(len(free))[: math.ceil(40 * math.log(n))]]
        best, best_score = sample[:1], 0
        for v in sample[:10]:
            others = sample[sample != v]
            likeness = Z[np.ix_(others, sample)] @ Z[sample, v]
            core = [v, *others[np.argsort(-likeness, kind="stable")][: math.ceil(2 * math.log(n))]]
            for _ in range(10):
                votes = Z[np.ix_(free, core)].sum(axis=1)
                order = np.argsort(-votes, kind="stable")
                core = free[order[votes[order] > 0][: 2 * len(core)]]
            if (score := Z[np.ix_(core, core)].sum()) > best_score:
                best, best_score = core, score
        labels[best] = labels.max() + 1
    return labels
