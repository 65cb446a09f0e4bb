"""Reading and reshaping the text of a tool output. No component lives here."""
