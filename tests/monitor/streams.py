"""Payments, of which few are fraud."""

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
