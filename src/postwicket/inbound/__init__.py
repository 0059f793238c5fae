"""The doors that mail comes through: SMTP, IMAP and files."""
