"""A short run of each fuzzer, without the sanitizers. `make fuzz` is the long one."""

import pytest

from tests.fuzz.targets import run_case


@pytest.mark.parametrize(
    ("target", "cases", "outcomes"),
    [
        ("csv", 500, {"read", "refused"}),
        ("libsvm", 500, {"read", "refused"}),
        ("jsonl", 500, {"read", "refused"}),
        ("json", 300, {"read", "refused"}),
        ("arff", 300, {"read", "refused"}),
        ("parquet", 300, {"read", "refused"}),
        ("avro", 100, {"read", "refused"}),
        ("encoding", 100, {"learned"}),
        ("state", 200, {"continued", "loaded", "refused"}),
    ],
)
def test_mutated_input_is_used_or_refused_by_name(target, cases, outcomes, tmp_path):
    assert {run_case(target, 0, number, tmp_path) for number in range(cases)} == outcomes
