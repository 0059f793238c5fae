"""The use cases. Every door calls these, and each checks who is asking."""
