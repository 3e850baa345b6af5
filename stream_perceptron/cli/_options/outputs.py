"""Options for what a run writes: its state, its predictions and its rejects."""

from stream_perceptron._option import COUNT, DURATION, whole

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
output_options = section(
    "Outputs",
    option("--predictions", "Where to write predictions.", metavar="SINK"),
    top_k,
    option("--dead-letters", "Where to write rejected records.", metavar="SINK"),
    flag("--strict", "Stop at a bad record instead of skipping it."),
    option("--summary", "Where to write the summary as JSON.", metavar="FILE|-"),
    flag("--quiet", "Show only warnings and errors."),
)
