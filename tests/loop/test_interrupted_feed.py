import pytest

from stream_perceptron import Perceptron, load
from stream_perceptron.connectors import feed


@pytest.mark.parametrize("failure", [KeyboardInterrupt, RuntimeError])
def test_events_before_a_failure_of_the_iterable_are_saved(tmp_path, failure):
    def samples():
        yield from [({"a": 1}, "ham"), ({"a": -3}, "spam")]
        raise failure

    model = Perceptron()
    with pytest.raises(failure):
        feed(model, samples(), state=tmp_path / "state")
    assert load(tmp_path / "state").weights == model.weights == {"a": -2.0}
