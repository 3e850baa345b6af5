# The former home and names of these.
from stream_perceptron._events.event cimport BOOLEAN  # no-cython-lint
from stream_perceptron._events.event cimport ESCAPED_STRING  # no-cython-lint
from stream_perceptron._events.event cimport FLOAT  # no-cython-lint
from stream_perceptron._events.event cimport INTEGER  # no-cython-lint
from stream_perceptron._events.event cimport NOT_AN_ITEM  # no-cython-lint
from stream_perceptron._events.event cimport STRING  # no-cython-lint
from stream_perceptron._events.event cimport TOP  # no-cython-lint
from stream_perceptron._events.event cimport ValueType  # no-cython-lint
from stream_perceptron._events.event cimport KeyTree as Nodes  # no-cython-lint
from stream_perceptron._events.event cimport ScannedEvent as Row  # no-cython-lint
from stream_perceptron._events.event cimport ScannedValue as Value  # no-cython-lint
from stream_perceptron._events.event cimport Text  # no-cython-lint
