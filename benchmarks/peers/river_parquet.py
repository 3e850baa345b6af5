"""pyarrow's reader and river's Perceptron on a Parquet file. Prints the events and the error."""

import sys

import pyarrow.parquet as pq
from river import linear_model

model = linear_model.Perceptron()
events = mistakes = 0
for batch in pq.ParquetFile(sys.argv[1]).iter_batches(batch_size=4096):
    for x in batch.to_pylist():
        y = x.pop("_label") > 0
        events += 1
        mistakes += model.predict_one(x) != y
        model.learn_one(x, y)
print(events, 100 * mistakes / events)
