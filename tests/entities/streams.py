"""Made-up streams whose signal lies only in what an entity did before."""

import random

START = 1_772_323_200  # 2026-03-01


def logins(count, seed=0):
    """A login every two seconds or so. Now and then any address tries about 20 within a minute."""
    rng, records, now = random.Random(seed), [], START

    def login(at, address, label):
        return {"at": round(at, 3), "address": address, "agent": rng.choice("abc"), "y": label}

    while len(records) < count:
        now += rng.expovariate(0.5)
        address = f"10.0.{rng.randrange(20)}.{rng.randrange(250)}"
        if rng.random() < 0.004:
            tries = range(rng.randint(10, 30))
            records += [login(now + rng.uniform(0, 60), address, "attack") for _ in tries]
        else:
            records.append(login(now, address, "ok"))
    return sorted(records, key=lambda record: record["at"])[:count]


def payments(count, seed=0):
    """The payments, and the chargebacks up to a day later. A fraud is 6 times the usual amount."""
    rng, made, chargebacks = random.Random(seed), [], []
    usual = [rng.lognormvariate(3, 1.5) for _ in range(60)]
    for number in range(count):
        at, card = START + 300 * number, rng.randrange(len(usual))
        amount = usual[card] * rng.uniform(0.6, 1.4)
        if rng.random() < 0.05:
            amount *= 6
            chargebacks.append({"id": number, "at": at + rng.randrange(86400)})
        made.append({"id": number, "at": at, "card": card, "amount": round(amount, 2)})
    return made, sorted(chargebacks, key=lambda chargeback: chargeback["at"])
