"""Events that one worker has assumed are corrected by the next."""

from stream_perceptron.connectors import Report
from tests.broker.events import written
from tests.labels.joining import payments
from tests.labels.test_corrections import chargebacks, check_against_the_predictions, unlabelled
from tests.support.cli import learn


def test_a_group_counts_a_corrected_event_once(broker, team):
    whole = list(payments(1200, 1))
    late = [record | {"t": record["t"] + 1500} for record in chargebacks(whole, 90)]
    labels, out = broker.create_topic(partitions=6), f"{team.topic}-out"
    options = (*team.options, "--id", "id", "--time", "t", "--classes", "ok,fraud", "--until-end")
    options += ("--default-label", "ok", "--assume-after", "10s", "--label-timeout", "1d")
    options += ("--label-source", broker.url(labels), "--predictions", broker.url(out))
    for topic, records in ((team.topic, unlabelled(whole)), (labels, late)):
        broker.produce(topic, records, keys=[str(record["id"]) for record in records])
        summary = learn(*options)
    assert summary["late_labels"]["joined"] == len(late)
    assert summary["late_labels"]["corrected"] > 0.9 * len(late)
    served = sorted(written(broker, out), key=lambda prediction: prediction["id"])
    check_against_the_predictions(Report(**summary), served, [payment["y"] for payment in whole])
