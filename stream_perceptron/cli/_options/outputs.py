"""Options for what a run writes: its state, its predictions and its rejects."""

from stream_perceptron._option import COUNT, DURATION, Form, choice, read_number, whole
from stream_perceptron.cli import _log

from .declaring import flag, option, section

saved_state = option(
    "--state", "A state file, or kafka://HOST:PORT/STATE_TOPIC.", metavar="STATE", required=True
)
state_options = section(
    "Saving",
    option("--state", "The file to save to and continue from.", metavar="FILE"),
    option("--checkpoint-every", "Default: 10s; in a group, 2s.", DURATION),
    option("--keep", "Keep this many earlier versions of the state, for rollback.", COUNT),
    option("--keep-every", "The time between those versions. Default: 1h.", DURATION),
)
top_k = option(
    "--top-k", "Show only the K likeliest classes in a prediction.", whole(1, metavar="K")
)
min_confidence = option(
    "--min-confidence",
    "Below this probability, predict null with abstained: true.",
    Form("P", read_number),
)
log_format = option(
    "--log-format",
    "With json, each line of stderr is a JSON object. Default: text.",
    choice("text", "json"),
    is_eager=True,  # for the errors in the other options
    callback=lambda context, parameter, name: _log.choose_format(name),
)
output_options = section(
    "Outputs",
    option("--predictions", "Where to write predictions.", metavar="SINK"),
    top_k,
    min_confidence,
    option("--dead-letters", "Where to write rejected records.", metavar="SINK"),
    flag("--strict", "Stop at a bad record instead of skipping it."),
    option("--summary", "Where to write the summary as JSON.", metavar="FILE|-"),
    flag("--quiet", "Show only warnings and errors."),
    log_format,
)
