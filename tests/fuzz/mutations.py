"""Random changes to bytes and to decoded states, and random events."""

import math
import struct
from decimal import Decimal

import numpy as np

INTEGERS = [0, 1, -1, 2, 3, 7, 255, 1000, 2**16, 2**31 - 1, 2**31, -(2**31), 2**62, 2**63 - 1]
FLOATS = [0.0, -0.0, 0.5, -1.0, 5e-324, 1e-300, 1e9, 1e100, -1e100, 1e308, math.inf, math.nan]
TEXTS = ["", " ", "a", "y", "a.b", "a=b", "NA", "1", "\0", "Win $$$ 😀 现在", "İß", "x" * 3000]
TOKENS = [
    *(bytes([byte]) for byte in b"\"',;\t\n\r :#{}[]\\-+.e0\0\xff\x80\xc3"),
    *b'"" 1e999 1e-999 1e100 NaN inf null true qid:1 0x1F 1,5 \\ud800 \\u0000'.split(),
    *(b"\xef\xbb\xbf", b"\xf0\x9f\x98", b"\xed\xa0\x80", b"9" * 30, b"9" * 5000, b"[" * 40),
]
PACKED = [
    *(struct.pack("<d", number) for number in FLOATS),
    *(struct.pack("<q", number) for number in INTEGERS),
    *(struct.pack("<f", number) for number in (-1, 3e38, math.inf, math.nan)),
    *(struct.pack("<i", number) for number in (0, 1, -1, 40, 2**31 - 1)),
]


def mutate_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4, 16])):
        at = rng.randrange(len(data) + 1)
        end = at + rng.choice([1, 1, 2, 8, 50])
        match rng.randrange(12):
            case 0 | 1:
                data[at : at + 1] = rng.randbytes(1)
            case 2 | 3:
                del data[at:end]
            case 4:
                data[at:at] = data[at:end] * rng.choice([1, 2, 300])
            case 5 if rng.random() < 0.2:
                del data[at:]
            case _:
                data[at : rng.choice([at, end])] = rng.choice(TOKENS)
    return bytes(data)


def mutate_in_place(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        data[rng.randrange(len(data))] = rng.choice([0, 1, 0x7F, 0xFF, rng.randrange(256)])
    return bytes(data)


def mutate_table(table, rng):
    """Keeps the length, which the loader checks first."""
    table = bytearray(table)
    for _ in range(rng.choice([1, 1, 3, 20])):
        word = rng.choice([*PACKED, rng.randbytes(1)])
        if len(word) <= len(table):
            at = rng.randrange(len(table) // len(word)) * len(word)
            table[at : at + len(word)] = word
    return bytes(table)


def _places(node):
    for key in list(node) if isinstance(node, dict) else range(min(len(node), 8)):
        # Tables are where a missing check costs memory safety.
        yield from [(node, key)] * (8 if isinstance(node[key], bytes) else 1)
        if isinstance(node[key], dict | list):
            yield from _places(node[key])


def mutate_tree(tree, rng):
    """Changes one value in place, mostly to another of its type."""
    if not (places := list(_places(tree))):
        return
    node, key = rng.choice(places)
    value, chance = node[key], rng.random()
    if chance < 0.05:
        del node[key]
    elif chance < 0.2 or value is None:
        node[key] = rng.choice([None, True, [], {}, [0], b"", "a", "spam", 1, -1, 0.5, math.nan])
    elif isinstance(value, bytes):
        node[key] = mutate_table(value, rng) if chance < 0.9 else value[: rng.randrange(200)]
    elif isinstance(value, bool):
        node[key] = not value
    elif isinstance(value, int):
        node[key] = rng.choice([*INTEGERS, max(value - 1, 0), min(value + 1, 2**63)])
    elif isinstance(value, float):
        node[key] = rng.choice(FLOATS)
    elif isinstance(value, str):
        node[key] = rng.choice(TEXTS)
    elif isinstance(value, list):
        node[key] = rng.choice([value[1:], value + value[:1], value[::-1]])


def random_value(rng, depth=0):
    match rng.randrange(14 if depth < 3 else 11):
        case 0:
            return rng.choice([*INTEGERS, 10**400, None, True])
        case 1:
            return rng.choice(FLOATS)
        case 2 | 3:
            return rng.choice(TEXTS) + rng.choice(TEXTS)
        case 4:
            points = (rng.randrange(rng.choice([128, 0x800, 0x110000])) for _ in range(12))
            return "".join(map(chr, points))
        case 5 if rng.random() < 0.4:
            odd = [b"a", Decimal("1.5"), np.float32(2), np.arange(3), np.ones((2, 2)), {1}, 1j]
            return rng.choice([*odd, "\ud800", object(), [0.5] * 3000])
        case 11 | 12:
            return [random_value(rng, depth + 1) for _ in range(rng.randrange(5))]
        case 13:
            return random_event(rng, depth + 1)
    return rng.gauss(0, 1) * 10 ** rng.choice([0, 0, 0, 3, -30, 30])


def random_event(rng, depth=0):
    keys = [*"aabbtcz", *TEXTS, 0, 7, -1, 2**70, 1.5, None, (1, 2), f"k{rng.randrange(500)}"]
    return {rng.choice(keys): random_value(rng, depth) for _ in range(rng.randrange(6))}
