"""The triage agent: it reads each mail, decides, and files, answers, drafts or escalates."""
