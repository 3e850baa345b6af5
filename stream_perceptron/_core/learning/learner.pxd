from .model cimport Learner, checked_weight  # no-cython-lint
