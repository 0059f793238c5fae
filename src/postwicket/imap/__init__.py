"""The IMAP client, the providers' presets and OAuth."""
