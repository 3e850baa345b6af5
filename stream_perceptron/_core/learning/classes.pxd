from .model cimport MAX_CLASSES, NO_CLASS, Classes, is_missing  # no-cython-lint
