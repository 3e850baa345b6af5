"""Our one reach into river's layout."""

import random
import subprocess
import sys

from river import drift

from stream_perceptron._monitor.drift import Drift


def test_the_detector_loaded_from_its_file_is_rivers_own():
    rng, ours, rivers = random.Random(0), Drift().detector, drift.ADWIN()
    detections = 0
    for rate in [0.1] * 1000 + [0.6] * 1000:
        mistake = int(rng.random() < rate)
        ours.update(mistake)
        rivers.update(mistake)
        assert (ours.drift_detected, ours.estimation) == (rivers.drift_detected, rivers.estimation)
        detections += ours.drift_detected
    assert detections > 0


def test_a_scrape_does_not_import_scipy():
    program = (
        "import sys, stream_perceptron as sp; list(sp.Monitor().registry.collect()); "
        "sys.exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0
