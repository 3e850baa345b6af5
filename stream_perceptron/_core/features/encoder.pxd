from .vector cimport in_range  # no-cython-lint
