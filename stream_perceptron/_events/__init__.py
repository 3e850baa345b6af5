"""Events: decoded records, with their features apart from their label, id, weight and time."""
