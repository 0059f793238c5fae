"""The agent tools. What they are called and what they take is in `toolspec`."""
