"""Tables and folders of patients."""
