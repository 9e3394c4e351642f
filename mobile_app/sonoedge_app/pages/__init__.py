"""Each screen as plain data: its words, fields, pictures and actions. Start at navigator.py."""
