"""The settings pages, a module for each tab."""
