"""Each section asks the corpus its questions, and answers with tables and actions."""
