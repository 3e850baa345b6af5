"""Predict, score and learn, with the counts that this leaves."""
