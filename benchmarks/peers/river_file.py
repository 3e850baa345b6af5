"""river's reader and Perceptron on a CSV or libsvm file. Prints the events and the error."""

import sys

from river import linear_model, stream

path = sys.argv[1]
if path.endswith(".csv"):
    with open(path) as file:
        converters = dict.fromkeys(file.readline().strip().split(","), float)
    samples = stream.iter_csv(path, target="_label", converters=converters)
else:
    samples = stream.iter_libsvm(path)

model = linear_model.Perceptron()
events = mistakes = 0
for x, y in samples:
    events += 1
    mistakes += model.predict_one(x) != (y > 0)
    model.learn_one(x, y > 0)
print(events, 100 * mistakes / events)
