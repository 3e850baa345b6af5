"""`learn_many` on a Parquet file as a frame of pandas or polars. Prints wall and CPU seconds."""

import importlib
import sys
import time

from stream_perceptron import Perceptron

library, path = sys.argv[1:]
frame = importlib.import_module(library).read_parquet(path)
X, y = frame[[name for name in frame.columns if name != "_label"]], frame["_label"]
Perceptron().learn_many(X[:10], y[:10])  # imports what it needs

started, cpu = time.perf_counter(), time.process_time()
Perceptron().learn_many(X, y)
print(time.perf_counter() - started, time.process_time() - cpu)
