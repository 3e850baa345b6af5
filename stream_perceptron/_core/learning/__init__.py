"""The rules, the members that follow them, and the choice of an answer."""
