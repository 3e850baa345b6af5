"""Payments, of which few are fraud, and support tickets."""

import random


def payments(count, seed=0, share=0.01):
    rng, made = random.Random(seed), []
    for _ in range(count):
        is_fraud = rng.random() < share
        countries = ["NO", "SE", "DK", "DE"] + ["XX"] * (4 if is_fraud else 1)
        made.append(
            {
                "amount": round(rng.lognormvariate(4 if is_fraud else 3.5, 1), 2),
                "age": rng.randint(18, 80),
                "risk": round(rng.gauss(1.3 if is_fraud else 0, 1), 3),
                "country": rng.choice(countries),
                "fraud": is_fraud,
            }
        )
    return made


TOPICS = {
    "billing": "invoice refund charged twice receipt payment",
    "login": "password locked reset account signin code",
    "shipping": "parcel delivery late tracking courier address",
}


def tickets(count, seed=0, topics=TOPICS):
    """Support tickets: two words of their own team's, among words of any team's."""
    rng, made = random.Random(seed), []
    any_word = " ".join(["please help my the today again", *topics.values()]).split()
    for _ in range(count):
        team = rng.choice(list(topics))
        words = rng.sample(topics[team].split(), 2) + rng.sample(any_word, 2)
        made.append({"body": " ".join(rng.sample(words, 4)), "team": team})
    return made


def samples_of(events, label):
    return [({k: v for k, v in event.items() if k != label}, event[label]) for event in events]
