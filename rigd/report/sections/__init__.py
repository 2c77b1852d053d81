"""The report's sections. Each queries the corpus, and gives tables and actions."""
