"""The options, by subject, and the objects that they describe."""
