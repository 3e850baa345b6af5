from .vector cimport BIAS_ROW, Entry, Vector, is_sampled

ctypedef Vector Event
